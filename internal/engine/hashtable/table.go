// Package hashtable is the off-heap hash table under offmap and offcache. It
// stores slots of any pointer-free type and leaves keys to its callers.
//
// It is extendible hashing: a directory leads to segments of one page each, and a
// full segment splits by itself, so no insert moves more than one segment's
// slots. Inside a segment, groups of seven slots are probed by tag. From the top,
// a hash gives 7 bits for the group and as many as the directory needs. Its
// lowest 7 are the tag.
package hashtable

import (
	"unsafe"

	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	// MaxSlotSize is the size of the largest slot.
	MaxSlotSize = 16 << 10

	// MaxSegmentSlots is the most slots that a segment has.
	MaxSegmentSlots = groupSlots << groupBits

	groupBits = 7
	cacheLine = 64
)

// A Table is used as a Go map is: many readers or one writer. A pointer to a slot
// is good until the next Reserve, Merge, Shrink or Reset.
type Table[S any] struct {
	pool      *pages.Pool
	directory []segment // a segment of depth d fills a run of 1<<(depth-d) entries
	depth     uint8
	groups    int // in each segment
	count     int
	deepest   int    // segments as deep as the directory
	version   uint64 // changes when slots are added or moved
	hashOf    HashFunc[S]

	// stash takes what a full segment cannot be split for, because its hashes
	// agree. That needs a broken hash function, so it is merely correct.
	stash []*group[S]
}

// A HashFunc returns a slot's hash, of which only the given number of top bits
// must be right.
type HashFunc[S any] func(slot *S, bits int) uint64

type segment struct {
	page  uint32 // in units of pages.Align
	count uint16 // kept in the first entry of the run only
	depth uint8
}

func (s segment) ref() pages.Ref { return pages.Ref(s.page) * pages.Align }

// groupsFor keeps segments of large slots small enough to split quickly.
func groupsFor[S any]() int {
	const fewest, roomy = 16, 64 << 10
	groups := 1 << groupBits
	for groups > fewest && groups*int(unsafe.Sizeof(group[S]{})) > roomy {
		groups /= 2
	}
	return groups
}

// PageSize returns the size of the pages that a table of S needs.
func PageSize[S any]() int {
	return xunsafe.AlignUp(groupsFor[S]()*int(unsafe.Sizeof(group[S]{})), pages.Align)
}

// Init prepares an empty table, which takes no page until Reserve.
func (t *Table[S]) Init(pool *pages.Pool, hashOf HashFunc[S]) {
	*t = Table[S]{pool: pool, groups: groupsFor[S](), hashOf: hashOf}
}

// Len returns the number of slots in use.
func (t *Table[S]) Len() int { return t.count }

// position returns the bits of a hash that choose its segment, at the top.
func position(hash uint64) uint64 { return hash << groupBits }

// entryAt shifts twice so that a depth of 0 needs no branch.
func (t *Table[S]) entryAt(position uint64) int { return int(position >> 1 >> ((63 - t.depth) & 63)) }

// run returns the directory entries of the segment at a position.
func (t *Table[S]) run(position uint64) (first, length int) {
	i := t.entryAt(position)
	length = 1 << (t.depth - t.directory[i].depth)
	return i &^ (length - 1), length
}

func (t *Table[S]) segmentOf(hash uint64) *segment {
	first, _ := t.run(position(hash))
	return &t.directory[first]
}

func (t *Table[S]) groupsOf(s segment) []group[S] {
	return unsafe.Slice((*group[S])(t.pool.At(s.ref())), t.groups)
}

// maxLoad is seven eighths of a segment.
func (t *Table[S]) maxLoad() int { return t.groups * groupSlots * 7 / 8 }

// Guess is the fast path of Find. It returns the first slot that Find would ask
// about, if that is in the first group. Otherwise it returns nil, and whether
// Find could still succeed.
func (t *Table[S]) Guess(hash uint64) (slot *S, possible bool) {
	i := t.entryAt(position(hash))
	if uint(i) >= uint(len(t.directory)) {
		return nil, false
	}
	g := (*group[S])(unsafe.Add(t.pool.At(t.directory[i].ref()), uintptr(home(hash, t.groups))*unsafe.Sizeof(group[S]{})))
	if size := unsafe.Sizeof(*g); size > cacheLine && size <= 2*cacheLine {
		// The slot's line then arrives with the control word's, not after it.
		xunsafe.Prefetch(uintptr(unsafe.Pointer(g)) + cacheLine)
		xunsafe.Prefetch(uintptr(unsafe.Pointer(g)) + size - 1)
	}
	if set := g.control.matching(tagOf(hash)); set != 0 {
		return &g.slots[set.first()], true
	}
	return nil, g.control.passed() != 0 || len(t.stash) > 0
}

// Find returns the first slot with this hash that is accepts, or nil. Slots with
// other hashes may be offered too.
func (t *Table[S]) Find(hash uint64, is func(*S) bool) *S {
	if g, i, _ := t.locate(hash, is); g != nil {
		return &g.slots[i]
	}
	return nil
}

const stashed = -1

// locate also returns how many groups the slot passed, or stashed.
func (t *Table[S]) locate(hash uint64, is func(*S) bool) (g *group[S], i, steps int) {
	if t.count == 0 {
		return nil, 0, 0
	}
	groups, tag := t.groupsOf(t.directory[t.entryAt(position(hash))]), tagOf(hash)
	for at := home(hash, len(groups)); steps < len(groups); at = (at + steps) & (len(groups) - 1) {
		g = &groups[at]
		if i = g.search(tag, is); i >= 0 {
			return g, i, steps
		}
		if g.control.passed() == 0 {
			break
		}
		steps++
	}
	for _, g := range t.stash {
		if i = g.search(tag, is); i >= 0 {
			return g, i, stashed
		}
	}
	return nil, 0, 0
}

// HasRoom reports whether Reserve has nothing to do.
func (t *Table[S]) HasRoom(hash uint64) bool {
	return len(t.directory) > 0 && int(t.segmentOf(hash).count) < t.maxLoad()
}

// Reserve makes room for one Insert of this hash, which removals and merges in
// between do not take away. After an error the table holds what it held.
func (t *Table[S]) Reserve(hash uint64) error {
	if len(t.directory) == 0 {
		return t.start()
	}
	if int(t.segmentOf(hash).count) < t.maxLoad() {
		return nil
	}
	return t.split(position(hash))
}

// Insert returns a new slot, which the caller fills. Reserve must come first.
func (t *Table[S]) Insert(hash uint64) *S {
	t.count++
	t.version++
	s := t.segmentOf(hash)
	if int(s.count) >= t.maxLoad() {
		return t.stashRoom().fill(tagOf(hash))
	}
	s.count++
	return place(t.groupsOf(*s), hash, tagOf(hash))
}

func (t *Table[S]) stashRoom() *group[S] {
	for _, g := range t.stash {
		if g.control.empty() != 0 {
			return g
		}
	}
	t.stash = append(t.stash, new(group[S]))
	return t.stash[len(t.stash)-1]
}

// Remove empties the slot that Find would return, and moves no other. The
// result is that slot, with its contents intact, or nil.
func (t *Table[S]) Remove(hash uint64, is func(*S) bool) *S {
	g, i, steps := t.locate(hash, is)
	if g == nil {
		return nil
	}
	g.control.clear(i)
	t.count--
	if steps != stashed {
		s := t.segmentOf(hash)
		s.count--
		if steps > 0 {
			unpass(t.groupsOf(*s), hash, steps)
		}
	}
	return &g.slots[i]
}
