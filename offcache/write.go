package offcache

import (
	"errors"
	"fmt"
	"time"

	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/keylock"
	"github.com/memyard/memyard/internal/engine/pages"
)

// A write is one entry on its way into the cache.
type write struct {
	hash       uint64
	key, value []byte
	expiry     time.Duration

	lock       *keylock.Lock // of the Update that this is the result of, or nil
	miss       *miss         // of the load that this is the result of, or nil
	ifAbsent   bool
	isRenewal  bool  // the value is the old one, so OnEvict is not told
	queue      flags // inMain or 0
	uses       uint8
	isRestored bool  // it evicts no live entry, and joins the old end of its queue
	savedAge   uint8 // in epochs, if it is restored

	pages pages.List // filled, for an entry of a page or more
}

// An outcome is how an attempt at a write ended. Only stored has changed the key's entry.
type outcome uint8

const (
	stored   outcome = iota
	skipped          // the key is present, or has changed since the Update or load began
	updating         // an Update of the key is running
	noRoom           // so the write must take the slow path
	closed
)

func (w *write) bodyLen() int { return len(w.key) + len(w.value) }

// layout returns the flags that shape w's entry.
func (w *write) layout() (f flags) {
	if w.expiry != never {
		f = hasExpiry
	}
	if f.bodyOffset()+w.bodyLen() > pages.MaxCellSize {
		return chainedFlags
	}
	return f
}

// leastBytes returns the memory of a cache that holds only this entry.
func (w *write) leastBytes() int64 {
	count := 2 // pages, for the index and the entry's cell
	if w.layout()&chained != 0 {
		_, wholePages, pieces := splitBody(w.bodyLen())
		count += wholePages + min(pieces, 1)
	}
	return int64(count) * pages.CellPageSize
}

// copyBody fills dst with the key and value from an offset on, and returns how
// many bytes that took.
func (w *write) copyBody(dst []byte, offset int) int {
	if offset >= len(w.key) {
		return copy(dst, w.value[offset-len(w.key):])
	}
	n := copy(dst, w.key[offset:])
	return n + copy(dst[n:], w.value)
}

// store carries out a write, and reports whether it was stored and not skipped. The
// caller then delivers ev.notices.
func (c *Cache) store(w *write, ev *evictionState) (bool, error) {
	if int64(len(w.key))+int64(len(w.value)) > c.maxEntry.Load() {
		return false, c.tooLarge(w)
	}
	ev.incoming, ev.keepsLive = int64(w.bodyLen()), w.isRestored
	if c.backlog.isLong() {
		ev.notices.backlogShare = headerSize + w.bodyLen()
	}
	c.pool.GrowAhead()
	s := c.shardOf(w.hash)
	for {
		s.mu.Lock()
		result := s.set(w, ev)
		if result == stored && s.notices == nil {
			s.mu.Unlock()
			return true, nil
		}
		s.unlockInto(&ev.notices)
		if result == noRoom {
			var err error
			if result, err = s.writeSlowly(w, ev); err != nil {
				return false, err
			}
		}
		if result == closed {
			return false, errClosed
		}
		if result != updating {
			return result == stored, nil
		}
		s.lockForWrite(w.key)
		s.mu.Unlock()
	}
}

func (c *Cache) tooLarge(w *write) error {
	if c.lifetime.Err() != nil {
		return errClosed
	}
	return fmt.Errorf("offcache: %w: the key and value take %d bytes, and the most is %d",
		ErrTooLarge, int64(len(w.key))+int64(len(w.value)), c.maxEntry.Load())
}

// permit returns stored if nothing keeps w from changing its key.
func (s *shard) permit(w *write) outcome {
	switch {
	case s.isClosed:
		return closed
	case w.lock != nil && !w.lock.IsHeld(), w.miss != nil && s.misses[string(w.key)] != w.miss:
		return skipped
	case w.isRestored && (s.keys.IsLocked(w.key) || s.misses[string(w.key)] != nil): // a newer value is on its way
		return skipped
	case w.lock == nil && s.keys.IsLocked(w.key):
		return updating
	}
	return stored
}

// set stores w under the shard's lock, with a bounded amount of making room. The old
// entry stays until the new one has all its memory.
func (s *shard) set(w *write, ev *evictionState) outcome {
	isPlain := w.lock == nil && w.miss == nil && s.keys.IsEmpty() && len(s.misses) == 0
	if !isPlain || s.isClosed {
		if result := s.permit(w); result != stored {
			return result
		}
	}
	if s.cells.Soonest() != never {
		s.sweepForWrite()
	}
	if s.ghosts.places > 0 {
		s.ghosts.prefetch(&s.cache.pool, w.hash)
	}
	layout := w.layout()
	oldRef, old := s.find(w.hash, w.key)
	if old != nil && w.ifAbsent && !s.isExpired(old) {
		return skipped
	}
	if old == nil || !s.overwrite(oldRef, old, w, layout) {
		ref := s.writeCells(w, layout, ev)
		if ref == 0 {
			return noRoom
		}
		if old != nil { // making room may have moved or evicted it
			if oldRef, old = s.find(w.hash, w.key); old != nil {
				s.replace(w, oldRef, old)
			}
		}
		s.insert(w, ref)
	}
	if !isPlain {
		s.forgetMiss(w.key)
		if w.lock != nil {
			s.keys.Release(w.lock)
		}
	}
	return stored
}

// overwrite puts w's value into the cell of the old one, if it needs just such a cell.
func (s *shard) overwrite(ref pages.Ref, e *entry, w *write, layout flags) bool {
	offset := layout.bodyOffset() + len(w.key)
	if layout&chained != 0 || e.flags&(hasExpiry|chained) != layout || !pages.SameClass(offset+e.valueLen(), offset+len(w.value)) {
		return false
	}
	s.record(e, Replaced)
	if growth := int64(len(w.value) - e.valueLen()); growth != 0 {
		s.live += growth
		s.reweigh(e.queue(), growth)
		e.setLengths(len(w.key), len(w.value))
	}
	copy(e.bytes(offset, len(w.value)), w.value)
	if layout&hasExpiry != 0 {
		s.setExpiry(ref, e, w.expiry)
	}
	s.touch(ref, e)
	return true
}

// replace removes the old entry of w's key, whose queue and uses w inherits.
func (s *shard) replace(w *write, ref pages.Ref, old *entry) {
	w.queue, w.uses = old.flags&inMain, min(old.uses+1, mostUses)
	if !w.isRenewal {
		s.record(old, Replaced)
	}
	s.free(ref, old, w.hash)
}

// writeCells returns a filled entry that is in neither the index nor a queue, and for
// which the index has room. It returns 0 if w must take the slow path.
func (s *shard) writeCells(w *write, layout flags, ev *evictionState) pages.Ref {
	if w.bodyLen() >= pageRoom && w.pages.Len() == 0 {
		return 0
	}
	if layout&chained == 0 && !s.cells.HasRoom(layout.bodyOffset()+w.bodyLen()) && s.cache.pool.Refusal() != nil {
		s.evictStep(ev, ownSlack) // the usual write to a full cache then succeeds at its first try
	}
	for steps := 0; ; steps++ {
		ref, err := s.tryWriteCells(w, layout)
		if err == nil {
			return ref
		}
		mayEvict := steps < mostSteps && !errors.Is(err, pages.ErrMustReclaim) && s.cache.pool.Committed() >= w.leastBytes()
		if !mayEvict || !s.evictStep(ev, ownSlack) {
			return 0
		}
	}
}

func (s *shard) tryWriteCells(w *write, layout flags) (pages.Ref, error) {
	if s.ghosts.wantsPage() && s.table.Len() > 0 && !w.isRestored {
		if err := s.ghosts.addPage(&s.cache.pool); err != nil {
			return 0, err
		}
	}
	if !s.table.HasRoom(w.hash) {
		s.cells.Compact()
		if err := s.table.Reserve(w.hash); err != nil {
			return 0, err
		}
	}
	if layout&chained != 0 {
		return s.writeChained(w)
	}
	offset := layout.bodyOffset()
	if s.cells.CanCompact() && !s.cells.HasRoom(offset+w.bodyLen()) {
		s.cells.Compact()
	}
	ref, err := s.cells.Alloc(offset + w.bodyLen())
	if err != nil {
		return 0, err
	}
	e := s.at(ref)
	*e = entry{flags: layout}
	e.setLengths(len(w.key), len(w.value))
	body := e.bytes(offset, w.bodyLen())
	copy(body[copy(body, w.key):], w.value)
	return ref, nil
}

// insert adds the entry from writeCells, whose key is absent, to the index and a queue.
func (s *shard) insert(w *write, ref pages.Ref) {
	e := s.at(ref)
	e.flags, e.uses = e.flags|w.queue, w.uses
	if s.isLRU || s.ghosts.places > 0 && s.ghosts.take(s.cache, w.hash, e.flags) {
		e.flags |= inMain
	}
	if e.flags&hasExpiry != 0 {
		s.setExpiry(ref, e, w.expiry)
	}
	*s.table.Insert(w.hash) = hashtable.NewLink(w.hash, ref)
	if w.isRestored {
		s.enqueueAsOldest(ref, e, uint32(w.savedAge))
	} else {
		s.enqueue(ref, e, int64(headerSize+w.bodyLen()))
	}
	if e.flags&chained != 0 {
		s.chains++
	}
	s.live += int64(w.bodyLen())
	s.allocs++
}
