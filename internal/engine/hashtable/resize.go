package hashtable

import (
	"unsafe"

	"github.com/memyard/memyard/internal/sys/invariant"
)

const (
	directoryEntrySize = int64(unsafe.Sizeof(bucket{}))

	// mostDepth is deep enough for the buckets to fill a pool.
	mostDepth = 30
)

func (t *Table[S]) newBucket(depth uint8) (bucket, error) {
	page, err := t.pool.Take()
	if err != nil {
		return bucket{}, err
	}
	b := bucket{depth: depth}
	b.setPage(t.pool, page)
	groups := t.groupsOf(b)
	for i := range groups {
		groups[i].control = 0
	}
	return b, nil
}

func (t *Table[S]) start() error {
	b, err := t.newBucket(0)
	if err != nil {
		return err
	}
	if err := t.pool.ChargeGoHeap(directoryEntrySize); err != nil {
		t.pool.Give(b.ref())
		return err
	}
	t.directory, t.deepest = []bucket{b}, 1
	return nil
}

// splitUntilRoom splits the full bucket of a hash, and then the half that the hash leads to
// for as long as that is full. It gives up on hashes that no split would separate.
//
// One split is enough for hashes in random order. But keys that are added in the order of an
// earlier iteration have neighbouring hashes, and need the depth that the table had then.
func (t *Table[S]) splitUntilRoom(hash uint64) error {
	for !t.HasRoom(hash) && t.canSeparate(*t.bucketOf(hash)) {
		if err := t.split(position(hash)); err != nil {
			return err
		}
	}
	return nil
}

// canSeparate reports whether the positions of a bucket's slots differ within mostDepth bits.
func (t *Table[S]) canSeparate(b bucket) bool {
	var first uint64
	seen := false
	return !visitSlots(t.groupsOf(b), func(slot *S) (isAlike bool) {
		at := position(t.hashOf(slot, groupBits+mostDepth)) >> (64 - mostDepth)
		if !seen {
			first, seen = at, true
		}
		return at == first
	})
}

// split replaces the bucket at a position with two new ones. It leaves the old
// one alone until nothing can fail.
func (t *Table[S]) split(position uint64) error {
	old := t.directory[t.entryAt(position)]
	low, err := t.newBucket(old.depth + 1)
	if err != nil {
		return err
	}
	high, err := t.newBucket(old.depth + 1)
	if err != nil {
		t.pool.Give(low.ref())
		return err
	}
	t.distribute(old, &low, &high)
	if old.depth == t.depth {
		err = t.doubleDirectory()
	}
	if err != nil {
		t.pool.Give(high.ref())
		t.pool.Give(low.ref())
		return err
	}
	first, length := t.entriesOf(position)
	if invariant.Enabled {
		t.checkBucket(low)
		t.checkBucket(high)
	}
	t.point(first, length/2, low)
	t.point(first+length/2, length/2, high)
	if length == 2 {
		t.deepest += 2
	}
	t.pool.Give(old.ref())
	return nil
}

// distribute copies each slot of from to low or high, by the first bit of its
// position that from does not fix. For a merge, low and high are the same.
func (t *Table[S]) distribute(from bucket, low, high *bucket) {
	halves := [2]*bucket{low, high}
	targets := [2][]group[S]{t.groupsOf(*low), t.groupsOf(*high)}
	bits := groupBits + int(from.depth) + 1
	source := t.groupsOf(from)
	for i := range source {
		g := &source[i]
		for set := g.control.full(); set != 0; set = set.rest() {
			slot := &g.slots[set.first()]
			hash := t.hashOf(slot, bits)
			half := position(hash) << from.depth >> 63
			*place(targets[half], hash, g.control.tag(set.first())) = *slot
			halves[half].count++
		}
	}
}

// point makes some directory entries lead to a bucket.
func (t *Table[S]) point(first, length int, b bucket) {
	for i := range length {
		t.directory[first+i] = b
	}
	t.version++
}

func (t *Table[S]) doubleDirectory() error {
	if err := t.pool.ChargeGoHeap(int64(len(t.directory)) * directoryEntrySize); err != nil {
		return err
	}
	doubled := make([]bucket, 2*len(t.directory))
	for i, b := range t.directory {
		doubled[2*i], doubled[2*i+1] = b, b
	}
	t.directory, t.deepest = doubled, 0
	t.depth++
	return nil
}

// after returns the position at which the next bucket begins, or 0 at the end.
func (t *Table[S]) after(position uint64) uint64 {
	last := position | ^uint64(0)>>t.directory[t.entryAt(position)].depth
	return last + 1
}

// Free empties the table and gives its pages back.
func (t *Table[S]) Free() {
	for i := 0; i < len(t.directory); i += 1 << (t.depth - t.directory[i].depth) {
		t.pool.Give(t.directory[i].ref())
	}
	t.Reset()
}

// Reset empties the table without giving back its pages, for an owner that
// resets the pool.
func (t *Table[S]) Reset() {
	t.pool.RefundGoHeap(int64(len(t.directory)) * directoryEntrySize)
	t.directory, t.stash = nil, nil
	t.depth, t.leastDepth, t.count, t.deepest, t.mergesLeft = 0, 0, 0, 0, 0
	t.version++
}
