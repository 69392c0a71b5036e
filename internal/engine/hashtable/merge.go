package hashtable

import (
	"github.com/memyard/memyard/internal/sys/invariant"
)

func (t *Table[S]) halveDirectory() {
	halved := make([]bucket, len(t.directory)/2)
	t.depth--
	for i := range halved {
		if halved[i] = t.directory[2*i]; halved[i].depth == t.depth {
			t.deepest++
		}
	}
	t.directory = halved
	t.pool.RefundGoHeap(int64(len(halved)) * directoryEntrySize)
}

// Merge joins the bucket of this hash with its buddy, again and again, while the
// result is at most three quarters of the way to a split. It needs no memory.
func (t *Table[S]) Merge(hash uint64) { t.merge(position(hash), t.mergeLoad()) }

// MergeNext is for a caller that cannot call Merge after each Remove, because a Walk may
// be under way. It calls MergeNext after each Insert, which ends any Walk. Once removals
// have thinned a bucket, each MergeNext tries to merge one more bucket, until it has
// tried all. So the pages are free long before inserts have filled other buckets.
func (t *Table[S]) MergeNext() {
	if t.mergesLeft > 0 {
		t.mergeNext()
	}
}

func (t *Table[S]) mergeNext() {
	t.merge(t.mergeAt, t.mergeLoad())
	t.mergeAt = t.after(t.mergeAt)
	t.mergesLeft = min(t.mergesLeft-1, len(t.directory))
}

// IsThinned reports whether removals have thinned a bucket that MergeNext or Shrink has
// yet to see.
func (t *Table[S]) IsThinned() bool { return t.mergesLeft > 0 }

// mergeLoad leaves a merged bucket a quarter short of a split, so that a table of
// steady size does not merge and split the same buckets by turns.
func (t *Table[S]) mergeLoad() int { return t.maxLoad() * 3 / 4 }

func (t *Table[S]) merge(position uint64, most int) {
	for t.depth > 0 {
		first, length := t.entriesOf(position)
		from, into := t.directory[first], t.directory[first^length]
		if from.depth != into.depth || from.depth <= t.leastDepth || int(from.count+into.count) > most {
			return
		}
		t.distribute(from, &into, &into)
		into.depth--
		if invariant.Enabled {
			t.checkBucket(into)
		}
		t.point(first&^length, 2*length, into)
		t.pool.Give(from.ref())
		if length == 1 {
			if t.deepest -= 2; t.deepest == 0 {
				t.halveDirectory()
			}
		}
	}
}

// Shrink merges all the buckets that fit together, and gives up the last one of
// an empty table.
func (t *Table[S]) Shrink() {
	t.leastDepth, t.mergesLeft = 0, 0
	t.mergeAll()
}

func (t *Table[S]) mergeAll() {
	if len(t.directory) == 0 {
		return
	}
	for position := uint64(0); ; {
		t.merge(position, t.maxLoad())
		if position = t.after(position); position == 0 {
			break
		}
	}
	if invariant.Enabled {
		t.checkDirectory()
	}
	if t.count == 0 && t.depth == 0 {
		t.pool.Give(t.directory[0].ref())
		t.Reset()
	}
}
