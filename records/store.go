package records

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/gid"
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

// A stripKeeper keeps the sealed strips of a store, and is what differs between a Buffer
// and a Sorter. Only the goroutine that has the store to itself calls it.
type stripKeeper interface {
	// keep takes over a strip, whose records come after all that it has.
	keep(strip []byte)
	// catchUp does the work that is due before more records come.
	catchUp() error
	// setAside returns how much of the limit must stay free of records.
	setAside() int64
	// writeOut moves every strip to disk, or none.
	writeOut(ctx context.Context) error
	// startBehind may start to spill in the background, and finishBehind waits for that
	// and reports whether it has freed memory.
	startBehind()
	finishBehind() bool
	// forget drops every strip and run.
	forget()
	// freeScratch frees the scratch of all but that many workers. It is called only
	// when no record is in memory.
	freeScratch(keep int)
	// leastMemory returns what it takes to read back records of which the largest
	// two have these sizes, in either order.
	leastMemory(x, y int64) int64
}

type state uint8

const (
	ready     state = iota
	working         // one goroutine is making room, resetting or trimming; others wait
	scanning        // others are refused: a call from the loop's own body would wait forever
	releasing       // one goroutine is giving everything back; another Close waits
	closed
)

// A store is what a Buffer and a Sorter share: appending, memory, the file, and
// the rule for who may do what when.
type store struct {
	mu           invariant.Mutex[invariant.RecordStore]
	state        state
	count, bytes int64
	totalLimit   int64
	runners      callbackRunners
	workEnded    sync.Cond
	closing      atomic.Bool
	idleBytes    atomic.Int64 // what a spent budget could take back

	// The rest is guarded by mu while the state is ready, and otherwise belongs
	// to the goroutine that is working or scanning.
	open     []byte // open[:filled] is the strip being appended to
	filled   int
	leftover []byte // room in a chunk that an oversized record interrupted
	largest  [2]int // lengths of the two largest records, if those have 128 bytes or more
	memory   memory
	file     spill.File
	keeper   stripKeeper
	progress func(Progress)
}

func newStore(o Options) (*store, error) {
	if err := o.check(); err != nil {
		return nil, named(err)
	}
	s := &store{totalLimit: cmp.Or(o.TotalLimit, math.MaxInt64), progress: o.Progress}
	s.workEnded.L = &s.mu
	s.file.Open = spill.CreateByDefault
	if o.Dir != "" {
		s.file.Open = func() (spill.Handle, error) { return spill.Create(o.Dir) }
	}
	s.memory.mapped = &mappings{sharesDefault: o.MemoryLimit == 0}
	s.memory.largestPlan = o.plan()
	s.memory.plan = s.memory.largestPlan
	return s, nil
}

// register comes last in a constructor, since from then on any goroutine may trim s.
func (s *store) register(kind string, o Options, k stripKeeper, lends bool) {
	s.keeper = k
	var abandoned func(*account.Account)
	if !lends {
		abandoned = s.memory.mapped.freeAll // the file closes itself
	}
	account.Open(s, account.Options[store]{
		Kind: kind, Sampler: sampler.New(o.Debug), Name: o.Name, Budget: o.Budget,
		Trim: (*store).trimForOthers, NotesIdle: true, Idle: func(s *store) int64 { return s.idleBytes.Load() },
		Abandoned: abandoned, Finish: func(a *account.Account) { s.memory.account = a },
	})
}

func (s *store) lock() {
	s.runners.refuseFromFill()
	s.mu.Lock()
}

// waitForWork waits until the state may have changed. The caller holds mu.
func (s *store) waitForWork() {
	s.runners.refuse()
	s.workEnded.Wait()
}

// await waits until the state is ready, or returns the reason why waiting would not
// help. The caller holds mu.
func (s *store) await() error {
	for s.state == working && !s.closing.Load() {
		s.waitForWork()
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
	s.runners.refuse()
	s.state, s.runners.exclusive = during, gid.Current()
	s.noteIdle()
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		s.state, s.runners.exclusive = ready, gid.Unknown
		if during == releasing {
			s.state = closed
		} else if s.closing.Load() {
			_ = s.release() // Close has returned, and nobody is left to tell
		}
		s.noteIdle()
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
	s.lock()
	defer s.mu.Unlock()
	return Stats{s.count, s.bytes, s.memory.account.Committed(), s.file.Used()}
}

func (s *store) reset() error {
	s.lock()
	defer s.mu.Unlock()
	if err := s.await(); err != nil {
		return named(err)
	}
	s.runners.refuse() // before anything changes
	s.count, s.bytes = 0, 0
	return named(s.exclusively(working, s.dropRecords))
}

func (s *store) dropRecords() error {
	s.keeper.forget()
	s.recycle()
	s.largest = [2]int{}
	return s.file.Close()
}

func (s *store) recycle() {
	s.open, s.filled, s.leftover = nil, 0, nil
	s.memory.recycle()
}

func (s *store) trim() {
	s.lock()
	defer s.mu.Unlock()
	if s.state == ready && (s.count == 0 || len(s.memory.idle) > 0) {
		_ = s.exclusively(working, func() error { s.trimTo(0); return nil })
	}
}

// trimTo frees all but keep idle chunks, or everything if there is no record.
func (s *store) trimTo(keep int) {
	if s.count == 0 {
		s.freeAll()
	} else {
		s.memory.trimTo(keep)
	}
}

// freeAll unmaps everything. No record is in memory.
func (s *store) freeAll() {
	s.recycle()
	s.keeper.freeScratch(0)
	s.memory.trimTo(0)
	invariant.Check(s.memory.account.Committed() == 0, "a store knows all the memory that it holds")
}

func (s *store) close() error {
	s.lock()
	defer s.mu.Unlock()
	if s.state == ready {
		s.runners.refuse() // before anything changes
		s.closing.Store(true)
		return named(s.release())
	}
	s.closing.Store(true)
	s.workEnded.Broadcast()
	for s.state == releasing {
		s.waitForWork()
	}
	return nil
}

// release gives everything back. The caller holds mu, and the state is ready. The lock
// is let go meanwhile: unmapping and removing gigabytes takes long, and a worker that is
// waited for may be calling Len.
func (s *store) release() error {
	s.count, s.bytes = 0, 0
	return s.exclusively(releasing, func() error {
		err := s.dropRecords()
		s.freeAll()
		s.memory.account.Close()
		return err
	})
}
