package offcache

import (
	"fmt"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/entrycodec"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// blockBytes is the size at which a block is written. Save fills one for each heat.
const blockBytes = 64 << 10

// Save writes the entries that have not expired to a file, with their deadlines and how
// hot they are. It replaces the file atomically: after an error or a crash, the old one
// is whole.
//
// Other calls go on meanwhile. A key that is there throughout is saved with a value that
// it had during the call. Save takes a few MiB of Go memory, and twice the largest entry.
// It fails if an entry takes 2 GiB or more.
func (c *Cache) Save(path string) error { return c.save(path, bytesFormat()) }

func (c *Cache) save(path string, format fileFormat) error {
	if c = c.orClosed(); c.lifetime.Err() != nil {
		return errClosed
	}
	err := savefile.WriteFile(path, fileHeader(format), func(file *savefile.Writer) error {
		v := &saver{format: format, file: file}
		for i := range c.shards {
			if err := v.saveShard(&c.shards[i]); err != nil {
				return err
			}
		}
		for heat := heats - 1; heat >= 0; heat-- {
			if err := v.flush(&v.blocks[heat]); err != nil {
				return err
			}
		}
		return format.EndFile(file)
	})
	if err != nil {
		return fmt.Errorf("offcache: cannot save: %w", err)
	}
	return nil
}

// A saver copies a few entries at a time under a shard's lock, and sorts them into
// blocks after releasing it.
type saver struct {
	format fileFormat
	file   *savefile.Writer
	blocks [heats][]byte
	large  []byte // the block of an entry that fills one by itself
	value  entrycodec.Buffer

	refs    []pages.Ref
	chained []uint64 // the hashes of large entries, each of which gets its own hold of the lock
	bodies  []byte
	copies  []savedCopy
}

type savedCopy struct {
	keyLen, valueLen int
	expiry           time.Duration
	heat, state      uint8
}

func (v *saver) saveShard(s *shard) error {
	for round, more := new(hashtable.Round), true; more; {
		err := v.saveLocked(s, func() { more = v.copyStep(s, round) })
		slices.Sort(v.chained)
		for _, hash := range slices.Compact(v.chained) {
			if err == nil {
				err = v.saveLocked(s, func() { s.eachWithHash(hash, func(_ pages.Ref, e *entry) { v.copyEntry(s, e) }) })
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// saveLocked calls copyOut under the shard's lock, and then saves what it copied.
func (v *saver) saveLocked(s *shard, copyOut func()) error {
	ticket := s.mu.RLock()
	if s.isClosed {
		s.mu.RUnlock(ticket)
		return errClosed
	}
	v.bodies, v.copies = v.bodies[:0], v.copies[:0]
	copyOut()
	s.mu.RUnlock(ticket)

	wall := time.Now()
	now, bodies := wall.Sub(s.cache.made), v.bodies
	for _, x := range v.copies {
		e := savedEntry{state: x.state, key: bodies[:x.keyLen], value: bodies[x.keyLen:][:x.valueLen]}
		if bodies = bodies[x.keyLen+x.valueLen:]; x.expiry <= now {
			continue
		}
		if x.expiry != never {
			e.state |= stateHasDeadline
			e.deadline = wall.UnixNano() + min(int64(x.expiry-now), math.MaxInt64-max(wall.UnixNano(), 0))
		}
		if err := v.add(x.heat, &e); err != nil {
			return err
		}
	}
	return nil
}

func (v *saver) copyStep(s *shard, round *hashtable.Round) (more bool) {
	const ahead = 8 // entries that are fetched from memory while one is copied
	v.refs, v.chained = v.refs[:0], v.chained[:0]
	more = s.table.Step(round, func(l *hashtable.Link) { v.refs = append(v.refs, l.Ref()) })
	for i, ref := range v.refs {
		if i+ahead < len(v.refs) {
			cell := unsafe.Pointer(s.at(v.refs[i+ahead]))
			xunsafe.Prefetch(uintptr(cell))
			pages.PrefetchCell(cell)
		}
		if e := s.at(ref); e.flags&chained != 0 {
			v.chained = append(v.chained, e.chain().hash)
		} else {
			v.copyEntry(s, e)
		}
	}
	return more
}

func (v *saver) copyEntry(s *shard, e *entry) {
	x := savedCopy{expiry: e.expiry(), heat: s.heatOf(e), state: e.sharedUses()}
	if e.flags&inMain != 0 {
		x.state |= stateInMain
	}
	x.keyLen, x.valueLen = e.lengths()
	v.bodies, v.copies = s.appendBody(v.bodies, e, 0, x.keyLen+x.valueLen), append(v.copies, x)
}

// heatOf ranks an entry below heats, by how long the policy would keep it.
func (s *shard) heatOf(e *entry) uint8 {
	age, uses := s.cache.clocks[e.queue()].ageOf(e), e.sharedUses()
	if s.isLRU {
		return 2*uint8(31-min(age, 31)) + min(uses, 1)
	}
	return 16*uses + 8*uint8(e.queue()) + uint8(7-min(age/4, 7))
}

func (v *saver) add(heat uint8, e *savedEntry) error {
	e.value = v.format.ToFile(&v.value, e.value)
	block := &v.blocks[heat]
	if len(e.key)+len(e.value) >= blockBytes {
		block = &v.large
	}
	if len(*block) == 0 {
		*block = append(*block, heat)
	}
	if *block = e.appendTo(*block); len(*block) < blockBytes {
		return nil
	}
	return v.flush(block)
}

func (v *saver) flush(block *[]byte) error {
	data := *block
	if *block = data[:0]; len(data) == 0 {
		return nil
	}
	return v.file.Block(data)
}
