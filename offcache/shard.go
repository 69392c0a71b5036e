package offcache

import (
	"unsafe"

	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A shard holds the entries of some keys. Its lock guards all of it, and the
// pages that it has taken.
type shard struct {
	mu     invariant.Mutex[invariant.CacheShard]
	cache  *Cache
	counts Counts
	table  hashtable.Table[hashtable.Link]

	probation, main queue
	live            int64 // bytes of keys and values
	allocs, frees   uint64
	notices         *notices // for OnEvict, once the lock is released
	closed          bool

	draft   draft
	ghosts  ghosts
	sweeper sweeper
	turn    int // counts evictions, and so picks the shard to compare with
	cells   pages.CellStore
}

func (s *shard) init(c *Cache) {
	s.cache = c
	s.table.Init(&c.pool, hashtable.LinkHash(func(ref pages.Ref) uint64 { return s.hashOf(s.at(ref)) }))
	s.cells.Init(&c.pool, s.moved)
}

// reset forgets every entry and page, for a cache that resets its pool.
func (s *shard) reset() {
	s.table.Reset()
	s.cells.Init(&s.cache.pool, s.moved)
	s.probation, s.main, s.ghosts, s.sweeper = queue{}, queue{}, ghosts{}, sweeper{}
	s.live, s.frees = 0, s.allocs
}

// mustBeOpen releases the lock before it panics.
func (s *shard) mustBeOpen() {
	if s.closed {
		s.mu.Unlock()
		panic(errClosed)
	}
}

// unlock releases s and then tells OnEvict what was removed meanwhile.
func (s *shard) unlock() {
	n := s.notices
	if n == nil {
		s.mu.Unlock()
		return
	}
	s.notices = nil
	s.mu.Unlock()
	n.deliver(s.cache.onEvict)
}

func (s *shard) at(ref pages.Ref) *entry { return (*entry)(s.cache.pool.At(ref)) }

func (s *shard) hashOf(e *entry) uint64 {
	if e.flags&chained != 0 {
		return e.chain().hash
	}
	return s.cache.hasher.Bytes(e.bytes(e.flags.bodyOffset(), int(e.keyLen)))
}

// find returns the entry of key, expired or not, or nil.
func (s *shard) find(hash uint64, key []byte) (pages.Ref, *entry) {
	link, possible := s.table.Guess(hash)
	if !possible {
		return 0, nil
	}
	if link != nil && link.MayBe(hash) {
		e := s.at(link.Ref())
		pages.PrefetchCell(unsafe.Pointer(e))
		if e.flags&(mortal|chained) == 0 && int(e.keyLen) == len(key) && hashtable.SameKey(e.bytes(headerSize, len(key)), key) {
			return link.Ref(), e
		}
	}
	link = s.table.Find(hash, func(l *hashtable.Link) bool { return l.MayBe(hash) && s.hasKey(s.at(l.Ref()), key) })
	if link == nil {
		return 0, nil
	}
	return link.Ref(), s.at(link.Ref())
}

// remove frees an entry, and returns the reason that it was removed for in the end.
func (s *shard) remove(ref pages.Ref, why Reason) Reason {
	e := s.at(ref)
	why = s.record(e, why)
	hash := s.hashOf(e)
	s.table.Remove(hash, hashtable.NewLink(hash, ref).Is)
	s.table.Merge(hash)
	s.dequeue(e)
	s.live -= e.bodyLen()
	s.frees++
	if e.flags&mortal != 0 {
		s.sweeper.mortals--
	}
	if e.flags&chained != 0 {
		s.freePieces(e.chain().first)
	}
	s.cells.Free(ref)
	return why
}

// record counts the end of e's value and keeps it for OnEvict.
func (s *shard) record(e *entry, why Reason) Reason {
	if why == Expired || s.isExpired(e) {
		why = Expired
		s.counts.Expirations++
	} else if why == Evicted {
		s.counts.Evictions++
	}
	if s.cache.onEvict != nil {
		s.notice(e, why)
	}
	return why
}

// moved mends all that refers to a cell which the store has moved.
func (s *shard) moved(from, to pages.Ref) {
	e := s.at(to)
	if e.flags&piece != 0 {
		s.pieceMoved(e, from, to)
		return
	}
	hashtable.Relink(&s.table, s.hashOf(e), from, to)
	q := s.queueOf(e)
	s.join(q, e.previous(), to)
	s.join(q, to, e.next())
	if e.flags&chained != 0 {
		s.at(e.chain().first).setPrevious(to)
	}
}

func (s *shard) trim() {
	for cursor := hashtable.Cursor(0); ; {
		s.mu.Lock()
		if s.sweeper.mortals == 0 {
			break
		}
		cursor, _, _ = s.sweep(cursor)
		if cursor == 0 {
			break
		}
		s.unlock()
	}
	for s.cells.CanCompact() {
		s.cells.Compact()
		s.unlock() // others need not wait for all of it
		s.mu.Lock()
	}
	s.table.Shrink()
	s.ghosts.shrink(&s.cache.pool, s.table.Len())
	s.unlock()
}
