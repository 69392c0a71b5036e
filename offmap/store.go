package offmap

import (
	"bytes"
	"fmt"
	"math"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const cacheLine = 64

// A store holds keys and values of any length. A Bytes has one, and a Concurrent has
// one in each shard. It allows many readers or one writer.
type store struct {
	memory   *memory
	hasher   *hashtable.Hasher
	usualLen uint16 // of the value that was last stored; see find
	table    hashtable.Table[hashtable.Link]
	counts   entryCounter
	cells    pages.CellStore
}

func (s *store) init(m *memory, hasher *hashtable.Hasher) {
	s.memory, s.hasher = m, hasher
	s.table.Init(&m.pool, hashtable.LinkHash(s.hashAt))
	s.cells.Init(&m.pool, s.relink)
}

// reset forgets every entry, for an owner that resets its memory next.
func (s *store) reset() {
	s.table.Reset()
	s.cells.Init(&s.memory.pool, s.relink)
	s.counts.removedAll()
}

func (s *store) header(cell pages.Ref) *header { return (*header)(s.memory.pool.At(cell)) }

func (s *store) entry(l hashtable.Link) (key, value []byte) { return s.header(l.Ref()).entry() }

// find returns the slot and the value of key, or nil.
func (s *store) find(hash uint64, key []byte) (link *hashtable.Link, value []byte) {
	link, possible := s.table.Guess(hash)
	if link != nil && link.MayBe(hash) {
		// The header is often a cache miss. Slicing by lengths that are known without
		// it lets the processor speculate: it copies the value, and starts on the next
		// read, while the header is still on its way.
		h := s.header(link.Ref())
		if headerSize+len(key)+int(s.usualLen) > cacheLine {
			pages.PrefetchCell(unsafe.Pointer(h))
		}
		if int(h.keyLen) == len(key) && h.keyLen != largeMark {
			if h.valueLen == s.usualLen {
				if stored, value := h.split(len(key), int(s.usualLen)); hashtable.SameKey(stored, key) {
					return link, value
				}
			} else if stored, value := h.split(len(key), int(h.valueLen)); hashtable.SameKey(stored, key) {
				return link, value
			}
		}
	}
	if !possible {
		return nil, nil
	}
	if link = s.table.Find(hash, func(l *hashtable.Link) bool { return s.holds(*l, hash, key) }); link != nil {
		_, value = s.entry(*link)
	}
	return link, value
}

func (s *store) holds(l hashtable.Link, hash uint64, key []byte) bool {
	if !l.MayBe(hash) {
		return false
	}
	stored, _ := s.entry(l)
	return bytes.Equal(stored, key)
}

// put stores an entry, given the link and the old value that find returned. key and
// value may be views of the store. After an error the entries are as they were.
func (s *store) put(hash uint64, link *hashtable.Link, old, key, value []byte) error {
	switch size := headerSize + len(key) + len(value); {
	case link != nil && s.overwrite(*link, old, value):
		return nil
	case !fitsCell(len(key), len(value)):
		return s.putLarge(hash, link, key, value)
	case s.cells.CanCompact() && s.needsPage(hash, link, size):
		return s.compactAndPut(hash, link, key, value)
	default:
		return s.putSmall(hash, link, key, value)
	}
}

// overwrite replaces old with value in place, if both need the same memory.
func (s *store) overwrite(l hashtable.Link, old, value []byte) bool {
	if len(old) == len(value) {
		copy(old, value)
		return true
	}
	h := s.header(l.Ref())
	keyLen := int(h.keyLen)
	if !fitsCell(keyLen, len(value)) || !pages.SameClass(headerSize+keyLen+len(old), headerSize+keyLen+len(value)) {
		return false
	}
	h.valueLen = uint16(len(value))
	_, stored := h.split(keyLen, len(value))
	copy(stored, value)
	s.counts.live += int64(len(value) - len(old))
	return true
}

func (s *store) putSmall(hash uint64, link *hashtable.Link, key, value []byte) error {
	cell, err := s.reserve(hash, link, headerSize+len(key)+len(value))
	if err != nil {
		return err
	}
	s.header(cell).fill(key, value)
	s.publish(hash, link, cell, len(key)+len(value))
	s.usualLen = uint16(len(value))
	return nil
}

// compactAndPut copies key and value first, because compacting may move the cells
// that they are views of.
func (s *store) compactAndPut(hash uint64, link *hashtable.Link, key, value []byte) error {
	var room [pages.MaxCellSize]byte
	both := append(append(room[:0], key...), value...)
	s.compactFor(hash, link)
	return s.putSmall(hash, link, both[:len(key)], both[len(key):])
}

// putLarge asks for the block first. That is the likeliest refusal, and nothing has
// moved by then.
func (s *store) putLarge(hash uint64, link *hashtable.Link, key, value []byte) error {
	if len(key) > math.MaxInt-len(value) {
		return fmt.Errorf("%w: it is larger than the address space", memyard.ErrOutOfMemory)
	}
	block, err := s.memory.large.alloc(len(key) + len(value))
	if err != nil {
		return err
	}
	copy(block[copy(block, key):], value)
	if s.needsPage(hash, link, largeEntrySize) {
		s.compactFor(hash, link)
	}
	cell, err := s.reserve(hash, link, largeEntrySize)
	if err != nil {
		s.memory.large.free(block)
		return err
	}
	*s.header(cell).large() = largeEntry{header{keyLen: largeMark}, xunsafe.Address(block), len(key), len(block)}
	s.publish(hash, link, cell, len(block))
	return nil
}

func (s *store) needsPage(hash uint64, link *hashtable.Link, cellSize int) bool {
	return !s.cells.HasRoom(cellSize) || link == nil && !s.table.HasRoom(hash)
}

// compactFor frees the pages that a new entry needs, if it can, so that the map does
// not grow while deletes have left room in it.
func (s *store) compactFor(hash uint64, link *hashtable.Link) {
	s.cells.Compact()
	if link == nil && !s.table.HasRoom(hash) {
		s.cells.Compact() // a split takes two pages
	}
}

// reserve returns a cell, and makes room in the table if link is nil. The table comes
// last, because a split cannot be undone and would end an iteration.
func (s *store) reserve(hash uint64, link *hashtable.Link, cellSize int) (pages.Ref, error) {
	cell, err := s.cells.Alloc(cellSize)
	if err == nil && link == nil {
		if err = s.table.Reserve(hash); err != nil {
			s.cells.Free(cell)
		}
	}
	return cell, err
}

// publish makes a filled cell the key's entry, in place of link's unless that is nil.
func (s *store) publish(hash uint64, link *hashtable.Link, cell pages.Ref, size int) {
	s.counts.added(size)
	if link != nil {
		s.free(*link)
		*link = hashtable.NewLink(hash, cell)
		return
	}
	*s.table.Insert(hash) = hashtable.NewLink(hash, cell)
	s.table.MergeNext()
}

// remove removes key and reports whether it was there. It moves nothing.
func (s *store) remove(hash uint64, key []byte) bool {
	link := s.table.Remove(hash, func(l *hashtable.Link) bool { return s.holds(*l, hash, key) })
	if link != nil {
		s.free(*link)
	}
	return link != nil
}

func (s *store) free(l hashtable.Link) {
	h := s.header(l.Ref())
	key, value := h.entry()
	s.counts.removed(len(key) + len(value))
	if h.keyLen == largeMark {
		s.memory.large.free(h.large().block())
	}
	s.cells.Free(l.Ref())
}

// compact frees every page that moving cells can free.
func (s *store) compact() {
	for s.cells.CanCompact() {
		s.cells.Compact()
	}
}

// shrink frees every page that the entries can do without.
func (s *store) shrink() {
	s.compact()
	s.table.Shrink()
	if invariant.Enabled {
		s.cells.Check()
		invariant.Check(s.counts.allocs-s.counts.frees == uint64(s.table.Len()), "a store has a link for each entry")
	}
}

func (s *store) hashAt(cell pages.Ref) uint64 {
	key, _ := s.header(cell).entry()
	return s.hasher.Bytes(key)
}

func (s *store) relink(from, to pages.Ref) { hashtable.Relink(&s.table, s.hashAt(to), from, to) }
