package offmap

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/malloc"
)

// Options configure a map. The zero value is the default.
type Options struct {
	// Name labels the map in diagnostics.
	Name string

	// Budget, if set, caps the map's committed bytes.
	Budget *memyard.Budget

	// HugePages asks for 2 MiB pages from the first entry on. They make a map faster
	// to read, and by default it takes them only once it holds 32 MiB. With this
	// option, memory is taken and given back 2 MiB at a time, and an insert may wait
	// some milliseconds for it. It does nothing where the OS has none, or with a
	// Budget under 32 MiB.
	HugePages bool

	// Debug turns on checks for this map.
	Debug memyard.Debug
}

// memory is all the off-heap memory of one map. Any goroutine may take from it.
type memory struct {
	pool       pages.Pool
	large      *largeBlocks // apart, so that it outlives a map that is collected
	guardEvery int          // of Options.Debug

	// observe gives the figures for diagnostics, from any goroutine. Only a Concurrent has it.
	// Other maps belong to one goroutine, and are reported by what they have committed. They
	// also lend their memory, so the collector must not free it.
	observe func() memyard.Stats
}

func (m *memory) open(kind string, o Options, pageSize int) {
	m.guardEvery = o.Debug.GuardEvery
	large, mappings := &largeBlocks{options: o}, new(pages.Mappings)
	options := account.Options[memory]{
		Kind: kind, Sampler: sampler.New(o.Debug), Name: o.Name, Budget: o.Budget, NotesIdle: true,
		Trim: func(m *memory) { m.pool.Trim() },
		Idle: func(m *memory) int64 { return m.pool.MostIdle() },
		Finish: func(a *account.Account) {
			m.large, large.account = large, a
			m.pool.Init(a, pages.Options{PageSize: pageSize, HugePages: o.HugePages, Mappings: mappings})
		},
	}
	if m.observe != nil {
		options.Stats = func(m *memory) memyard.Stats { return m.observe() }
		options.Abandoned = func(a *account.Account) {
			closeHeap(large.heap.Load())
			mappings.Free(a)
		}
	}
	account.Open(m, options)
}

func (m *memory) stats(t entryCounter) memyard.Stats {
	s, large := m.pool.Stats(), m.large.stats()
	return memyard.Stats{
		Live: t.live, Committed: s.Committed + large.Committed, Reserved: s.Reserved + large.Reserved,
		Allocs: t.allocs, Frees: t.frees,
	}
}

func (m *memory) trim() {
	m.pool.Trim()
	m.large.trim()
}

// reset gives everything back. The tables and stores in it must be reset first.
func (m *memory) reset() { m.release(m.detach()) }

// detached is memory that the map has stopped using, and has yet to give back.
type detached struct {
	pages pages.Detached
	heap  *malloc.Heap // or nil
}

// detach is the quick half of reset, and needs the memory to itself.
func (m *memory) detach() detached { return detached{m.pool.Detach(), m.large.heap.Swap(nil)} }

// release is the slow half, beside which the memory may be used again.
func (m *memory) release(d detached) {
	m.pool.Unmap(d.pages)
	closeHeap(d.heap)
}

// An entryCounter counts entries, and the bytes of their keys and values.
type entryCounter struct {
	live          int64
	allocs, frees uint64
}

func (t *entryCounter) added(size int) {
	t.live += int64(size)
	t.allocs++
}

func (t *entryCounter) removed(size int) {
	t.live -= int64(size)
	t.frees++
	invariant.NotNegative(t.live, "the live bytes of a map")
}

func (t *entryCounter) add(other entryCounter) {
	t.live, t.allocs, t.frees = t.live+other.live, t.allocs+other.allocs, t.frees+other.frees
}

func (t *entryCounter) removedAll() { t.live, t.frees = 0, t.allocs }

// grow is the Grow method of a map with this table and memory.
func grow[S any](table *hashtable.Table[S], m *memory, n int) error {
	if n < 0 {
		return fmt.Errorf("offmap: %w: cannot grow by %d entries", memyard.ErrInvalidArgument, n)
	}
	if n == 0 {
		return nil
	}
	before := m.pool.Stats().Committed
	if err := table.Grow(n); err != nil {
		if m.pool.Stats().Committed > before {
			m.pool.Trim()
		}
		return fmt.Errorf("offmap: cannot make room for %d entries: %w", n, err)
	}
	return nil
}

func noRoom(err error) error { return fmt.Errorf("offmap: cannot set an entry: %w", err) }
