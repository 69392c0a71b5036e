package account

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// ChunkAlign is the alignment of every chunk, and the most that a Go type needs.
const ChunkAlign = 8

// A Supply gives one arena or slot map its chunks: from the Go heap, or for
// pointer-free data from a Backing. It knows what its owner holds without referring
// to that owner, so it can refund and free that after the owner has been collected.
//
// A Supply may be called from any goroutine.
type Supply struct {
	limit int64

	held, heldFromBacking atomic.Int64

	mu        invariant.Mutex[invariant.Supply]
	account   *Account
	goAccount *Account                  // account, until Disown
	goBytes   int64                     // charged to goAccount
	blocks    map[unsafe.Pointer][]byte // what the Backing gave, by the start of the chunk in it
	closed    bool
}

// GoSupply is the nil Supply, which serves owners without an account. It gives Go
// memory and counts nothing.
var GoSupply *Supply

// NewSupply returns a supply that charges to, an account that several may share. A
// limit above 0 caps the total size of the chunks.
func NewSupply(to *Account, limit int) *Supply {
	if limit == 0 {
		limit = math.MaxInt
	}
	return &Supply{limit: int64(limit), account: to, goAccount: to}
}

// Bytes returns a chunk of n > 0 bytes for pointer-free data.
func (s *Supply) Bytes(n int, need Need) ([]byte, error) {
	if s.IsBacked() {
		return s.fromBacking(n, need)
	}
	if err := s.ChargeGo(n, need); err != nil {
		return nil, err
	}
	b := make([]byte, xunsafe.AlignUp(n, ChunkAlign)) // the runtime aligns these sizes
	return b[:n:n], nil
}

// ChargeGo accounts for a chunk of n bytes that the caller will make in Go memory.
// After a nil error, make does not end the process for an absurd size.
func (s *Supply) ChargeGo(n int, need Need) error {
	if s == nil {
		return checkGoSize(n)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkLimit(n); err != nil {
		return err
	}
	if err := checkGoSize(n); err != nil {
		return err
	}
	charge := s.goAccount.Reserve
	if need&IfRoom != 0 {
		charge = s.goAccount.Charge
	}
	if err := charge(GoHeap, int64(n)); err != nil {
		return err
	}
	s.goBytes += int64(n)
	s.held.Add(int64(n))
	return nil
}

// MightFit reports whether a chunk of n bytes might be had once the owner has released
// spare bytes of those that it holds. It disturbs nobody.
func (s *Supply) MightFit(n, spare int) bool {
	if s == nil {
		return checkGoSize(n) == nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.checkLimit(n-spare) != nil:
		return false
	case s.IsBacked():
		// The Backing may have room in what it has charged already.
		return int64(n) <= min(s.account.Budget().Limit(), BudgetOf(s.account.backing).Limit())
	default:
		return checkGoSize(n) == nil && s.goAccount.Admit(int64(n-spare)) == nil
	}
}

// IsBacked reports whether Bytes takes its chunks from a Backing.
func (s *Supply) IsBacked() bool { return s != nil && s.account != nil && s.account.backing != nil }

func checkGoSize(n int) error {
	if err := vmem.CheckGoSize(min(n, math.MaxInt-ChunkAlign) + ChunkAlign); err != nil {
		return Refused(err)
	}
	return nil
}

func (s *Supply) checkLimit(n int) error {
	if held := s.held.Load(); int64(n) > s.limit-held {
		return fmt.Errorf("%w: %d more bytes needed with %d held and a limit of %d", memyard.ErrOutOfMemory, n, held, s.limit)
	}
	return nil
}

func (s *Supply) fromBacking(n int, need Need) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, memyard.ErrClosed // nobody would free the chunk
	}
	if err := s.checkLimit(n); err != nil {
		return nil, err
	}
	block, err := s.account.Alloc(n, need)
	if err == nil && xunsafe.Padding(block, ChunkAlign) != 0 {
		s.account.Free(block)
		block, err = s.account.Alloc(n+ChunkAlign-1, need)
	}
	if err != nil {
		return nil, err
	}
	b := block[xunsafe.Padding(block, ChunkAlign):][:n:n]
	if s.blocks == nil {
		s.blocks = make(map[unsafe.Pointer][]byte)
	}
	s.blocks[unsafe.Pointer(&b[0])] = block
	s.held.Add(int64(n))
	s.heldFromBacking.Add(int64(n))
	return b, nil
}

// Release gives back the chunk of n bytes at start.
func (s *Supply) Release(start unsafe.Pointer, n int) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	invariant.NotNegative(s.held.Add(-int64(n)), "the bytes of a supply")
	if block, ok := s.blocks[start]; ok {
		delete(s.blocks, start)
		s.heldFromBacking.Add(-int64(n))
		s.account.Free(block)
		return
	}
	s.goBytes -= int64(n)
	s.goAccount.Refund(GoHeap, int64(n))
}

// Held returns the total size of the chunks.
func (s *Supply) Held() int64 { return s.held.Load() }

// HeldFromBacking returns the part of Held that is not Go memory.
func (s *Supply) HeldFromBacking() int64 { return s.heldFromBacking.Load() }

// Disown stops charging for Go memory, which is left to the collector. The owner
// may go on using it and asking for more.
func (s *Supply) Disown() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.goAccount.Refund(GoHeap, s.goBytes)
	s.goAccount = nil
}

// Close is Disown that also frees every chunk from the Backing, and refuses to get
// more from it.
func (s *Supply) Close() {
	s.Disown()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.heldFromBacking.Store(0)
	for start, block := range s.blocks {
		delete(s.blocks, start)
		s.account.Free(block)
	}
}
