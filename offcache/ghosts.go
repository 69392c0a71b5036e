package offcache

import (
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// ghosts remember keys that were evicted on probation, so that one which comes
// back soon is admitted to the main queue. Each key has one place for a mark of
// 16 bits, where a later key overwrites it. With as many places as entries, a key
// is remembered for about as long as the shard takes to turn over.
//
// A wrong or lost mark costs only a worse choice of what to evict.
type ghosts struct {
	places int // 0 until the first eviction
	pages  []pages.Ref
}

const marksPerPage = pages.CellPageSize / 2

func (g *ghosts) pagesNeeded() int { return (g.places + marksPerPage - 1) / marksPerPage }

// fit resizes the table to the number of entries when that has changed by half.
// It does so seldom, since resizing loses the marks.
func (g *ghosts) fit(pool *pages.Pool, entries int) {
	if 2*entries > 3*g.places || 3*entries < 2*g.places {
		g.resize(pool, entries)
	}
}

// shrink is fit that never grows the table.
func (g *ghosts) shrink(pool *pages.Pool, entries int) { g.fit(pool, min(entries, g.places)) }

func (g *ghosts) resize(pool *pages.Pool, places int) {
	g.places = places
	for len(g.pages) > g.pagesNeeded() {
		pool.Give(g.pages[len(g.pages)-1])
		g.pages = g.pages[:len(g.pages)-1]
	}
}

// wantsPage reports whether some places have no memory yet. Each insert adds one
// page at most, so that no one insert has to evict much for the ghosts.
func (g *ghosts) wantsPage() bool { return len(g.pages)*marksPerPage < g.places }

func (g *ghosts) addPage(pool *pages.Pool) error {
	page, err := pool.Take()
	if err == nil {
		clear(pool.Bytes(page, pages.CellPageSize))
		g.pages = append(g.pages, page)
	}
	return err
}

// place returns where the mark of a hash belongs, or nil.
func (g *ghosts) place(pool *pages.Pool, hash uint64) *uint16 {
	i := (hash >> 32) * uint64(g.places) >> 32
	if i/marksPerPage >= uint64(len(g.pages)) {
		return nil
	}
	return (*uint16)(pool.At(g.pages[i/marksPerPage] + pages.Ref(i%marksPerPage*2)))
}

// prefetch lets the mark arrive from memory while the index is searched.
func (g *ghosts) prefetch(pool *pages.Pool, hash uint64) {
	xunsafe.Prefetch(uintptr(unsafe.Pointer(g.place(pool, hash))))
}

// An era counts the times that half the cache's bytes have passed through probation.
// The mark of a chained entry lasts only for its era and the next. Otherwise the many
// places that small entries bring would remember a scan of large ones long after it had
// turned the cache over, and let the next such scan into the main queue.
type era struct {
	number atomic.Uint32
	passed atomic.Int64
}

func (e *era) advance(arrived, total int64) {
	if e.passed.Add(arrived) >= total/2 {
		e.passed.Store(0)
		e.number.Add(1)
	}
}

// markOf returns the mark of a key that was evicted some eras ago. It is never 0.
func (c *Cache) markOf(hash uint64, layout flags, erasAgo uint32) uint16 {
	if layout&chained != 0 {
		hash += uint64(c.era.number.Load()-erasAgo) << 17
	}
	return uint16(hash>>16) | 1
}

func (g *ghosts) add(c *Cache, hash uint64, layout flags) {
	if mark := g.place(&c.pool, hash); mark != nil {
		*mark = c.markOf(hash, layout, 0)
	}
}

// take reports whether the hash is remembered, and forgets it.
func (g *ghosts) take(c *Cache, hash uint64, layout flags) bool {
	mark := g.place(&c.pool, hash)
	if mark == nil || *mark != c.markOf(hash, layout, 0) && *mark != c.markOf(hash, layout, 1) {
		return false
	}
	*mark = 0
	return true
}
