package offcache

import (
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/keylock"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/readlock"
)

// A shard holds the entries of some keys. Its lock guards all of it, and the pages that
// it has taken. Readers share the lock, and change only an entry's uses and, under
// order, the queues. Only Clear and Close hold the locks of two shards.
type shard struct {
	mu       readlock.Lock[invariant.CacheShard]
	cache    *Cache
	isLRU    bool
	isClosed bool
	table    hashtable.Table[hashtable.Link]

	order                  invariant.Mutex[invariant.Leaf] // lets a reader change the queues
	queues                 [2]queue
	evictions, expirations uint64
	live                   int64 // bytes of keys and values
	chains                 int   // entries that are chained
	allocs, frees          uint64
	notices                *notices // for OnEvict, once the lock is released

	keys       keylock.Table    // of running Updates
	misses     map[string]*miss // whose loads may still store a value; a write of the key removes its miss
	slowWrites invariant.Mutex[invariant.CacheSlowWrite]
	ghosts     ghosts
	soonest    atomic.Int64 // no entry expires before this time; others read it without the lock
	sweepPause int          // writes to skip before the next sweep
	cells      pages.CellStore
}

func (s *shard) init(c *Cache, policy Policy) {
	s.cache, s.isLRU = c, policy == LRU
	s.table.Init(&c.pool, hashtable.LinkHash(func(ref pages.Ref) uint64 { return s.hashOf(s.at(ref)) }))
	s.cells.Init(&c.pool, s.moved)
	s.soonest.Store(int64(never))
}

// reset forgets every entry and page, for a cache that resets its pool.
func (s *shard) reset() {
	s.check()
	s.table.Reset()
	s.cells.Init(&s.cache.pool, s.moved)
	for which, q := range s.queues {
		s.cache.clocks[which].bytes.Add(-q.reported)
	}
	s.queues, s.ghosts, s.live, s.chains, s.frees = [2]queue{}, ghosts{}, 0, 0, s.allocs
	s.soonest.Store(int64(never))
}

// unlock releases s and then tells OnEvict what was removed meanwhile.
func (s *shard) unlock() {
	var list noticeList
	s.unlockInto(&list)
	s.cache.deliver(&list)
}

// unlockInto releases s, for a caller that will tell OnEvict later.
func (s *shard) unlockInto(list *noticeList) {
	if s.notices != nil {
		list.push(s.notices)
		s.notices = nil
	}
	s.mu.Unlock()
}

func (s *shard) at(ref pages.Ref) *entry { return (*entry)(s.cache.pool.At(ref)) }

func (s *shard) hashOf(e *entry) uint64 {
	if e.flags&chained != 0 {
		return e.chain().hash
	}
	return s.cache.hasher.Bytes(e.bytes(e.flags.bodyOffset(), e.keyLen()))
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
		if e.flags&chained == 0 && e.keyLen() == len(key) && hashtable.SameKey(e.bytes(headerSize+int(e.flags&hasExpiry), len(key)), key) {
			return link.Ref(), e
		}
	}
	link = s.table.Find(hash, func(l *hashtable.Link) bool { return l.MayBe(hash) && s.hasKey(s.at(l.Ref()), key) })
	if link == nil {
		return 0, nil
	}
	return link.Ref(), s.at(link.Ref())
}

// findLive is find that removes an expired entry, and then returns nil.
func (s *shard) findLive(hash uint64, key []byte) (pages.Ref, *entry) {
	ref, e := s.find(hash, key)
	if e != nil && s.isExpired(e) {
		s.remove(ref, Expired)
		return 0, nil
	}
	return ref, e
}

// remove frees an entry. It returns why, or Expired if the entry's lifetime was over.
func (s *shard) remove(ref pages.Ref, why Reason) Reason {
	e := s.at(ref)
	why = s.record(e, why)
	s.free(ref, e, s.hashOf(e))
	return why
}

// record counts the end of e's value and keeps a copy for OnEvict.
func (s *shard) record(e *entry, why Reason) Reason {
	if why == Expired || s.isExpired(e) {
		why = Expired
		s.expirations++
	} else if why == Evicted {
		s.evictions++
	}
	if s.cache.onEvict.Load() != nil {
		s.notice(e, why)
	}
	return why
}

func (s *shard) free(ref pages.Ref, e *entry, hash uint64) {
	s.table.Remove(hash, hashtable.NewLink(hash, ref).Is)
	s.table.Merge(hash)
	bodyLen := e.bodyLen()
	s.dequeue(e, int64(headerSize)+bodyLen)
	s.live -= bodyLen
	invariant.NotNegative(s.live, "the live bytes of a cache")
	s.frees++
	if e.flags&chained != 0 {
		s.cache.pool.GiveAll(&e.chain().pages)
		s.freePieces(e)
		s.chains--
	}
	s.cells.Free(ref)
}

// moved updates every reference to a cell that the store has moved.
func (s *shard) moved(from, to pages.Ref) {
	e := s.at(to)
	if e.flags&piece != 0 {
		s.linkPiece(e.previous(), to)
		s.linkPiece(to, e.next())
		return
	}
	hashtable.Relink(&s.table, s.hashOf(e), from, to)
	q := &s.queues[e.queue()]
	s.join(q, e.previous(), to)
	s.join(q, to, e.next())
	if e.flags&chained != 0 {
		s.linkPiece(to, e.chain().firstPiece)
	}
	if at := e.expiry(); at != never {
		s.cells.NoteDeadline(to, at)
	}
}

// trim removes the expired entries and packs the others, releasing the lock after each page.
func (s *shard) trim() {
	for now, more := s.cache.now(), true; more; s.unlock() {
		s.mu.Lock()
		if seen, _ := s.sweep(now); seen > 0 {
			continue
		}
		if more = s.cells.CanCompact(); more {
			s.cells.Compact()
			continue
		}
		s.table.Shrink()
		s.ghosts.shrink(&s.cache.pool, s.table.Len())
		if s.keys.Trim(); len(s.misses) == 0 {
			s.misses = nil
		}
		s.check()
	}
}
