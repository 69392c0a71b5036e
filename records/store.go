package records

import (
	"cmp"
	"context"
	"math"
	"os"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/records/internal/spill"
)

// Stats are the figures of a [Buffer] or a [Sorter].
type Stats struct {
	Records   int64 // accepted since the start or the last Reset
	Bytes     int64 // their lengths together
	Committed int64 // bytes of off-heap memory
	Spilled   int64 // bytes on disk
}

// A keeper is what differs between a Buffer and a Sorter. Its methods are called
// by whoever has the store to themselves.
type keeper interface {
	// keep takes over a segment: records that lie end to end and come after all
	// that it has.
	keep(segment []byte)
	// catchUp does the work that is due before more records come.
	catchUp() error
	// setAside returns how much of the limit must stay free of records.
	setAside() int64
	// writeOut moves every segment to disk, or none.
	writeOut(ctx context.Context) error
	// forget drops every segment and run.
	forget()
	// freeScratch is called only when there are no records.
	freeScratch()
}

type state uint8

const (
	ready    state = iota
	working        // on room for a record; others wait
	scanning       // others are refused, since they may be the loop's own body
	closed
)

// A store is what a Buffer and a Sorter share: appending, memory, the file, and
// the rule for who may do what when.
type store struct {
	mu           invariant.Mutex[invariant.RecordStore]
	state        state
	count, bytes int64
	totalLimit   int64
	workEnded    sync.Cond
	closing      atomic.Bool

	// The rest is guarded by mu while the state is ready, and otherwise belongs
	// to the goroutine that is working or scanning.
	open     []byte // open[:filled] is the segment being appended to
	filled   int
	leftover []byte // room in a block that an oversized record interrupted
	largest  int    // record, unless all are short
	memory   memory
	file     spill.File
	keeper   keeper
	progress func(Progress)
}

func newStore(o Options) (*store, error) {
	if err := o.check(); err != nil {
		return nil, named(err)
	}
	s := &store{totalLimit: cmp.Or(o.TotalLimit, math.MaxInt64), progress: o.Progress}
	s.workEnded.L = &s.mu
	s.file.Open = func() (spill.Handle, error) { return spill.Create(cmp.Or(o.Dir, os.TempDir())) }
	s.memory.plan = o.plan()
	return s, nil
}

// register comes last in a constructor, since from then on any goroutine may trim s.
func (s *store) register(kind string, o Options, k keeper) {
	s.keeper = k
	account.Open(s, account.Options[store]{
		Kind: kind, Sampler: sampler.New(memyard.Debug{}), Name: o.Name, Budget: o.Budget, Trim: (*store).tryTrim,
		Finish: func(a *account.Account) { s.memory.account = a },
	})
}

// await returns, with mu held as it was on entry, once the state is ready or
// will not become so by waiting.
func (s *store) await() error {
	for s.state == working && !s.closing.Load() {
		s.workEnded.Wait()
	}
	if s.closing.Load() {
		return memyard.ErrClosed
	}
	if s.state == scanning {
		return ErrScanning
	}
	return nil
}

// exclusively runs work with the store to itself but without mu, which is held
// on entry and on return. Len, Stats and Close thus never wait for the disk.
func (s *store) exclusively(during state, work func() error) error {
	s.state = during
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		s.state = ready
		if s.closing.Load() {
			_ = s.release() // Close has returned, and nobody is left to tell
		}
		s.workEnded.Broadcast()
	}()
	return work()
}

// interrupted returns the reason to give up a long step, if there is one.
func (s *store) interrupted(ctx context.Context) error {
	if s.closing.Load() {
		return memyard.ErrClosed
	}
	return ctx.Err()
}

func (s *store) stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{s.count, s.bytes, s.memory.account.Committed(), s.file.Used()}
}

func (s *store) reset() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.await(); err != nil {
		return named(err)
	}
	return named(s.dropRecords())
}

func (s *store) dropRecords() error {
	s.keeper.forget()
	s.recycle()
	s.count, s.bytes, s.largest = 0, 0, 0
	return s.file.Close()
}

func (s *store) recycle() {
	s.memory.recycle()
	s.open, s.filled, s.leftover = nil, 0, nil
}

func (s *store) trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trimIfReady()
}

func (s *store) tryTrim() {
	if s.mu.TryLock() {
		defer s.mu.Unlock()
		s.trimIfReady()
	}
}

func (s *store) trimIfReady() {
	if s.state != ready {
		return
	}
	if s.count == 0 {
		s.recycle()
		s.keeper.freeScratch()
	}
	s.memory.trim()
}

func (s *store) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing.Store(true)
	if s.state != ready {
		return nil
	}
	return named(s.release())
}

func (s *store) release() error {
	err := s.dropRecords()
	s.trimIfReady()
	s.memory.account.Close()
	s.state = closed
	return err
}
