package hashtable

import (
	"math/bits"

	"github.com/memyard/memyard/internal/sys/invariant"
)

// checkDirectory checks every bucket, and the table's counters against them. It
// takes time in proportion to the table, so only calls that do so anyway use it.
func (t *Table[S]) checkDirectory() {
	slots, deepest := 0, 0
	for i := 0; i < len(t.directory); {
		b := t.directory[i]
		invariant.Check(b.depth <= t.depth, "no bucket is deeper than the directory")
		length := 1 << (t.depth - b.depth)
		invariant.Check(i%length == 0, "a bucket's directory entries are aligned")
		for _, entry := range t.directory[i : i+length] {
			invariant.Check(entry.page == b.page && entry.address == b.address && entry.depth == b.depth, "a bucket's directory entries agree")
		}
		t.checkBucket(b)
		slots += int(b.count)
		if length == 1 {
			deepest++
		}
		i += length
	}
	t.visitStash(func(*S) bool { slots++; return true })
	invariant.Check(slots == t.count, "a table counts its slots")
	invariant.Check(deepest == t.deepest, "a table counts its deepest buckets")
}

// checkBucket checks a bucket, given its first directory entry.
func (t *Table[S]) checkBucket(b bucket) {
	invariant.Check(b.address == uintptr(t.pool.At(b.ref())), "a bucket knows where its page is")
	slots, groups := 0, t.groupsOf(b)
	for i := range groups {
		slots += bits.OnesCount64(uint64(groups[i].control.full()))
	}
	invariant.Check(slots == int(b.count), "a bucket counts its slots")
	invariant.Check(slots <= t.maxLoad(), "a bucket has empty slots")
}
