package offmap

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// Options configure a map. The zero value is the default.
type Options struct {
	// Name labels the map in diagnostics.
	Name string

	// Budget, if set, caps the map's committed bytes.
	Budget *memyard.Budget

	// HugePages asks for 2 MiB pages, which make a large map faster to read.
	// Memory is then taken and given back 2 MiB at a time, and an insert may wait
	// some milliseconds for it. It does nothing where the OS has none, or with a
	// Budget under 32 MiB.
	HugePages bool
}

var (
	errClosed    = fmt.Errorf("offmap: %w (or of a map that New or NewBytes did not make)", memyard.ErrClosed)
	errDisturbed = fmt.Errorf("offmap: %w: a key was added or the map was trimmed during iteration; collect such changes and make them after the loop",
		memyard.ErrInvalidArgument)
)

// An owner is what both kinds of map are made of: a table of S and its memory.
type owner[S any] struct {
	hasher hashtable.Hasher
	table  hashtable.Table[S]
	pool   pages.Pool
	isOpen bool

	live          int64
	allocs, frees uint64
}

func (m *owner[S]) open(kind string, o Options, hashOf hashtable.HashFunc[S]) {
	account.Open(&m.pool, account.Options[pages.Pool]{
		Kind: kind, Sampler: sampler.New(memyard.Debug{}), Name: o.Name, Budget: o.Budget, Trim: (*pages.Pool).TryTrim,
		Finish: func(a *account.Account) {
			m.pool.Init(a, pages.Options{PageSize: hashtable.PageSize[S](), HugePages: o.HugePages})
		},
	})
	m.table.Init(&m.pool, hashOf)
	m.hasher, m.isOpen = hashtable.NewHasher(), true
}

func (m *owner[S]) mustBeOpen() {
	if !m.isOpen {
		panic(errClosed)
	}
}

func (m *owner[S]) added(size int) {
	m.live += int64(size)
	m.allocs++
}

func (m *owner[S]) removed(size int) {
	m.live -= int64(size)
	m.frees++
	invariant.NotNegative(m.live, "the live bytes of a map")
}

func (m *owner[S]) walk(visit func(*S) bool) {
	m.mustBeOpen()
	if !m.table.Walk(visit) {
		panic(errDisturbed)
	}
}

func (m *owner[S]) stats() memyard.Stats {
	s := m.pool.Stats()
	s.Live, s.Allocs, s.Frees = m.live, m.allocs, m.frees
	return s
}

func (m *owner[S]) trim() {
	m.table.Shrink()
	m.pool.Trim()
}

func (m *owner[S]) clear() {
	m.mustBeOpen()
	m.table.Reset()
	m.pool.Reset()
	m.live, m.frees = 0, m.allocs
}

func (m *owner[S]) close() {
	if m.isOpen {
		m.clear()
		m.pool.Account().Close()
		m.isOpen = false
	}
}

func noRoom(err error) error { return fmt.Errorf("offmap: cannot set an entry: %w", err) }
