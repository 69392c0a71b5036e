package hashtable

import (
	"math/bits"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	// MaxSlotSize is the size of the largest slot.
	MaxSlotSize = 16 << 10

	groupBits = 7

	roomyBucket = 64 << 10 // bytes; larger buckets get fewer groups
)

// A Table is used as a Go map is: many readers or one writer. A pointer to a slot
// is good until the next Reserve, Grow, Merge, MergeNext, Shrink or Reset.
type Table[S any] struct {
	pool      *pages.Pool
	directory []bucket // a bucket of depth d fills 1<<(depth-d) adjacent entries
	depth     uint8
	groups    int // in each bucket
	count     int
	deepest   int    // buckets as deep as the directory
	version   uint64 // changes when slots are added or moved
	removals  uint64 // chooses where Walk starts
	hashOf    HashFunc[S]

	leastDepth uint8  // no bucket merges to less; see Grow
	mergeAt    uint64 // the position of the bucket that MergeNext tries next
	mergesLeft int    // how many more it is to try

	// stash holds the overflow of a full bucket that cannot split, because all its
	// hashes lead to one position. Only a broken hash function gets there, so the
	// stash is correct but slow.
	stash []*group[S]
}

// A HashFunc returns a slot's hash, of which only the given number of top bits
// must be right.
type HashFunc[S any] func(slot *S, bits int) uint64

// A bucket is an entry of the directory.
type bucket struct {
	address uintptr // of the page, which spares a read a tenth of its instructions
	page    uint32  // in units of pages.Align
	count   uint16  // of full slots; right only in the bucket's first entry
	depth   uint8
}

func (b *bucket) setPage(pool *pages.Pool, page pages.Ref) {
	b.address, b.page = uintptr(pool.At(page)), uint32(page/pages.Align)
}

// pageOf is xunsafe.Pointer(b.address) without a copy on the stack.
func pageOf(b *bucket) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&b.address)) }

func (b bucket) ref() pages.Ref { return pages.Ref(b.page) * pages.Align }

// groupsFor keeps buckets of large slots small enough to split quickly.
func groupsFor[S any]() int {
	const fewest = 16
	groups := 1 << groupBits
	for groups > fewest && groups*int(unsafe.Sizeof(group[S]{})) > roomyBucket {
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

// position returns the bits of a hash that choose its bucket, at the top.
func position(hash uint64) uint64 { return hash << groupBits }

// entryAt returns the directory index for a position. It shifts twice so that a
// depth of 0 needs no branch.
func (t *Table[S]) entryAt(position uint64) int { return int(position >> 1 >> ((63 - t.depth) & 63)) }

// entriesOf returns the directory entries of the bucket at a position.
func (t *Table[S]) entriesOf(position uint64) (first, length int) {
	i := t.entryAt(position)
	length = 1 << (t.depth - t.directory[i].depth)
	return i &^ (length - 1), length
}

func (t *Table[S]) bucketOf(hash uint64) *bucket {
	first, _ := t.entriesOf(position(hash))
	return &t.directory[first]
}

func (t *Table[S]) groupsOf(b bucket) []group[S] {
	return unsafe.Slice((*group[S])(xunsafe.Pointer(b.address)), t.groups)
}

// maxLoad is the number of slots at which a bucket splits: seven eighths of them.
func (t *Table[S]) maxLoad() int { return t.groups * groupSlots * 7 / 8 }

// entryFor returns the directory index for a hash, which is out of range only in an empty
// directory. It takes fewer instructions than entryAt, whose shift is not a constant.
func (t *Table[S]) entryFor(hash uint64) uint64 {
	i, _ := bits.Mul64(position(hash), uint64(len(t.directory)))
	return i
}

// homeOffset returns where in its bucket the first group that a hash probes is.
func (t *Table[S]) homeOffset(hash uint64) uintptr {
	size, at := unsafe.Sizeof(group[S]{}), uintptr(hash>>(64-groupBits))
	if size > roomyBucket>>groupBits { // a constant in each instantiation
		at &= uintptr(t.groups - 1)
	}
	return at * size
}

// Home returns the group that a search for this hash reads first.
func (t *Table[S]) Home(hash uint64) Hint {
	return xunsafe.Inline(func() Hint {
		if len(t.directory) == 0 {
			return Hint{}
		}
		return Hint{t.directory[t.entryFor(hash)].address + t.homeOffset(hash), min(unsafe.Sizeof(group[S]{}), MostHinted)}
	})
}

// Guess is the fast path of Find. It returns the first slot with the right tag in
// the first group that the hash probes. If there is none it returns nil, and
// whether Find could still succeed.
//
// It is inlined and makes no call. The fewer instructions a read has, the more reads
// the processor has under way while the first of them waits for memory.
func (t *Table[S]) Guess(hash uint64) (slot *S, possible bool) {
	slot = xunsafe.Inline(func() *S {
		i := t.entryFor(hash)
		if i >= uint64(len(t.directory)) {
			return nil
		}
		g := (*group[S])(unsafe.Add(pageOf(&t.directory[i]), t.homeOffset(hash)))
		// Which slot is wanted is known only once the control word has come. Asking for
		// all of a small group at once makes that one wait for memory in place of two.
		if size := unsafe.Sizeof(*g); size > cacheLine && size <= MostHinted {
			touch(unsafe.Add(unsafe.Pointer(g), cacheLine))
			touch(unsafe.Add(unsafe.Pointer(g), size-4))
		}
		if set := g.control.matching(tagOf(hash)); set != 0 {
			possible = true
			return &g.slots[set.first()]
		}
		possible = g.control.overflow() != 0 || len(t.stash) > 0
		return nil
	})
	return slot, possible
}

// touch lets Touch be inlined into a Table. The compiler builds a generic type's methods in
// the user's package, where it knows only the bodies that were inlined into this one.
func touch(p unsafe.Pointer) { xunsafe.Touch(p) }

// Find returns the first slot with this hash that matches, or nil. It may ask about
// slots with other hashes too.
func (t *Table[S]) Find(hash uint64, matches func(*S) bool) *S {
	if g, i, _ := t.locate(hash, matches); g != nil {
		return &g.slots[i]
	}
	return nil
}

const stashed = -1

// locate returns the group and index of the slot that Find would return, and how
// many groups the probe passed before it. For a slot in the stash, steps is stashed.
func (t *Table[S]) locate(hash uint64, matches func(*S) bool) (g *group[S], i, steps int) {
	if t.count == 0 {
		return nil, 0, 0
	}
	groups, tag := t.groupsOf(t.directory[t.entryAt(position(hash))]), tagOf(hash)
	for at := home(hash, len(groups)); steps < len(groups); at = (at + steps) & (len(groups) - 1) {
		g = &groups[at]
		if i = g.search(tag, matches); i >= 0 {
			return g, i, steps
		}
		if g.control.overflow() == 0 {
			break
		}
		steps++
	}
	for _, g := range t.stash {
		if i = g.search(tag, matches); i >= 0 {
			return g, i, stashed
		}
	}
	return nil, 0, 0
}

// HasRoom reports whether Reserve has nothing to do.
func (t *Table[S]) HasRoom(hash uint64) bool {
	return len(t.directory) > 0 && int(t.bucketOf(hash).count) < t.maxLoad()
}

// Reserve makes room for one Insert of this hash. The room survives removals and
// merges in between. After an error the table has the same slots.
func (t *Table[S]) Reserve(hash uint64) error {
	if len(t.directory) == 0 {
		return t.start()
	}
	if int(t.bucketOf(hash).count) < t.maxLoad() {
		return nil
	}
	return t.splitUntilRoom(hash)
}

// Insert returns a new slot, which the caller fills. Reserve must come first.
func (t *Table[S]) Insert(hash uint64) *S {
	t.count++
	t.version++
	b := t.bucketOf(hash)
	if int(b.count) >= t.maxLoad() {
		return t.stashRoom().fill(tagOf(hash))
	}
	b.count++
	return place(t.groupsOf(*b), hash, tagOf(hash))
}

// InsertAtHome is Reserve and Insert where the bucket and the first group that the hash probes have
// room. Otherwise it returns nil. Like Guess, it is inlined and makes no call.
func (t *Table[S]) InsertAtHome(hash uint64) *S {
	return xunsafe.Inline(func() *S {
		i := t.entryFor(hash)
		if i >= uint64(len(t.directory)) {
			return nil
		}
		g := (*group[S])(unsafe.Add(pageOf(&t.directory[i]), t.homeOffset(hash)))
		b := &t.directory[i&(^uint64(0)<<((t.depth-t.directory[i].depth)&63))]
		if g.control.empty() == 0 || int(b.count) >= t.maxLoad() {
			return nil
		}
		b.count++
		t.count++
		t.version++
		return g.fill(tagOf(hash))
	})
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
func (t *Table[S]) Remove(hash uint64, matches func(*S) bool) *S {
	g, i, steps := t.locate(hash, matches)
	if g == nil {
		return nil
	}
	g.control.clear(i)
	t.count--
	t.removals++
	invariant.NotNegative(t.count, "the slots of a table")
	if steps != stashed {
		b := t.bucketOf(hash)
		invariant.Check(b.count > 0, "a bucket that loses a slot had one")
		if b.count--; b.count == 0 || int(b.count) == t.mergeLoad()/2 {
			t.mergesLeft = len(t.directory)
		}
		if steps > 0 {
			lowerOverflow(t.groupsOf(*b), hash, steps)
		}
	}
	return &g.slots[i]
}
