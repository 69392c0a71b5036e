package offcache

import (
	"time"

	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
)

// A write is one call of Set.
type write struct {
	hash       uint64
	key, value []byte
	expiry     time.Duration

	mayWait    bool // whether it holds the cache's waiter lock
	attempts   int  // at making room
	askedAgain bool // whether the pool was made to try its budget once more
}

func (w *write) bodyLen() int { return len(w.key) + len(w.value) }

// layout returns the flags that shape w's entry.
func (w *write) layout() (f flags) {
	if w.expiry != never {
		f = mortal
	}
	if f.bodyOffset()+w.bodyLen() > pages.MaxCellSize {
		f |= chained
	}
	return f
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

func (s *shard) set(w *write) error {
	if s.closed {
		return errClosed
	}
	if s.sweeper.mortals > 0 {
		s.sweepIfDue()
	}
	fresh := entry{flags: w.layout()}
	if ref, old := s.find(w.hash, w.key); old == nil {
		if s.cache.policy == LRU || s.ghosts.take(&s.cache.pool, w.hash) {
			fresh.flags |= inMain
		}
	} else if s.overwrite(ref, old, w, fresh.flags) {
		return nil
	} else {
		fresh.flags |= old.flags & inMain
		fresh.uses = min(old.uses+1, mostUses)
		s.remove(ref, Replaced)
	}
	return s.insert(w, fresh)
}

// overwrite puts w's value into the cell of the old one, if it needs just such a cell.
func (s *shard) overwrite(ref pages.Ref, e *entry, w *write, layout flags) bool {
	offset := layout.bodyOffset() + len(w.key)
	if layout&chained != 0 || e.flags&(mortal|chained) != layout || !pages.SameClass(offset+int(e.valueLen), offset+len(w.value)) {
		return false
	}
	s.record(e, Replaced)
	growth := int64(len(w.value)) - int64(e.valueLen)
	s.live += growth
	s.queueOf(e).bytes += growth
	e.valueLen = uint16(len(w.value))
	copy(e.bytes(offset, len(w.value)), w.value)
	if layout&mortal != 0 {
		s.setExpiry(e, w.expiry)
	}
	s.touch(ref, e)
	return true
}

// insert adds w's key, which is absent, under the given header.
func (s *shard) insert(w *write, header entry) error {
	if err := s.makeIndexRoom(w); err != nil {
		return err
	}
	var ref pages.Ref
	var err error
	if header.flags&chained != 0 {
		ref, err = s.writeChained(w, header)
	} else {
		ref, err = s.writeWhole(w, header)
	}
	if err != nil {
		return err
	}
	e := s.at(ref)
	if e.flags&mortal != 0 {
		s.sweeper.mortals++
		s.setExpiry(e, w.expiry)
	}
	*s.table.Insert(w.hash) = hashtable.NewLink(w.hash, ref)
	s.enqueue(ref, e)
	s.live += int64(w.bodyLen())
	s.allocs++
	return nil
}

// makeIndexRoom gets the pages that the ghosts and the table need for one more entry.
func (s *shard) makeIndexRoom(w *write) error {
	for s.ghosts.wantsPage() && s.table.Len() > 0 {
		err := s.ghosts.addPage(&s.cache.pool)
		if err == nil {
			break
		}
		if err := s.makeRoom(w, err); err != nil {
			return err
		}
	}
	for !s.table.HasRoom(w.hash) {
		s.cells.Compact()
		err := s.table.Reserve(w.hash)
		if err == nil {
			break
		}
		if err := s.makeRoom(w, err); err != nil {
			return err
		}
	}
	return nil
}

func (s *shard) writeWhole(w *write, header entry) (pages.Ref, error) {
	offset := header.flags.bodyOffset()
	ref, err := s.alloc(w, offset+w.bodyLen())
	if err != nil {
		return 0, err
	}
	e := s.at(ref)
	*e = header
	e.keyLen, e.valueLen = uint16(len(w.key)), uint16(len(w.value))
	body := e.bytes(offset, w.bodyLen())
	copy(body[copy(body, w.key):], w.value)
	return ref, nil
}

// alloc returns a cell. It may evict entries and move any cell of s.
func (s *shard) alloc(w *write, size int) (pages.Ref, error) {
	for {
		if s.cells.CanCompact() && !s.cells.HasRoom(size) {
			s.cells.Compact()
		}
		ref, err := s.cells.Alloc(size)
		if err == nil {
			return ref, nil
		}
		if err := s.makeRoom(w, err); err != nil {
			return 0, err
		}
	}
}
