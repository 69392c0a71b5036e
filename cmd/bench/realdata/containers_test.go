package realdata

import (
	"fmt"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/armon/go-radix"
	"github.com/google/btree"
	iradix "github.com/hashicorp/go-immutable-radix/v2"

	"github.com/memyard/memyard/frozen"
)

// newBitmap has containers of all three kinds: arrays, bitmaps and runs.
func newBitmap() *roaring.Bitmap {
	b := roaring.New()
	for i := range uint32(5000) {
		b.Add(3 * i)
		b.Add(1<<20 + 97*i)
	}
	b.AddRange(1<<24, 1<<24+100_000)
	b.RunOptimize()
	return b
}

func askBitmap(b *roaring.Bitmap) string {
	clone := b.Clone()
	clone.Add(1)
	clone.Remove(1 << 20)
	return fmt.Sprintln(b.GetCardinality(), b.Contains(1), b.Rank(1<<21), must(b.Select(7000)), b.Checksum(),
		roaring.Xor(b, clone), roaring.And(b, clone).GetCardinality(), len(must(b.ToBytes())))
}

func TestRoaring(t *testing.T) {
	library[*roaring.Bitmap]{
		build: newBitmap, ask: askBitmap, answerHas: "{1,1048576}",
	}.check(t)
}

func TestRoaringWithCopyOnWrite(t *testing.T) {
	library[*roaring.Bitmap]{
		build: func() *roaring.Bitmap {
			b := newBitmap()
			b.SetCopyOnWrite(true)
			return b
		},
		ask: askBitmap, answerHas: "{1,1048576}",
		rules: []frozen.Rule{frozen.Mutable("github.com/RoaringBitmap/roaring/v2.roaringArray.needCopyOnWrite")},
	}.check(t)
}

func TestBTree(t *testing.T) {
	less := btree.Less[string]()
	library[*btree.BTreeG[string]]{
		build: func() *btree.BTreeG[string] {
			tree := btree.NewG(4, less)
			for _, word := range words(500) {
				tree.ReplaceOrInsert(word)
			}
			return tree
		},
		ask: func(tree *btree.BTreeG[string]) string {
			var found []string
			tree.AscendRange("cedar", "cedar2", func(word string) bool {
				found = append(found, word)
				return true
			})
			return fmt.Sprintln(tree.Len(), tree.Has("birch8"), tree.Has("birch9"), found)
		},
		answerHas:           "500 true false [cedar100",
		supplies:            []frozen.Rule{frozen.Supply("github.com/google/btree.copyOnWriteContext.less", less)},
		mostOrdinaryPercent: 50,
	}.check(t)
}

func TestRadix(t *testing.T) {
	library[*radix.Tree]{
		build: func() *radix.Tree {
			tree := radix.New()
			for i, word := range words(300) {
				tree.Insert(word, i)
			}
			return tree
		},
		ask: func(tree *radix.Tree) string {
			return fmt.Sprintln(tree.LongestPrefix("birch15x")) + fmt.Sprintln(tree.ToMap())
		},
		answerHas: "birch15 15 true",
	}.check(t)
}

func TestImmutableRadix(t *testing.T) {
	library[*iradix.Tree[int]]{
		build: func() *iradix.Tree[int] {
			change := iradix.New[int]().Txn()
			for i, word := range words(300) {
				change.Insert([]byte(word), i)
			}
			return change.Commit()
		},
		ask: func(tree *iradix.Tree[int]) string {
			next, _, _ := tree.Insert([]byte("birch15x"), -1)
			var found []int
			next.Root().WalkPrefix([]byte("birch15"), func(_ []byte, v int) bool {
				found = append(found, v)
				return false
			})
			return fmt.Sprintln(tree.Len(), next.Len(), found)
		},
		answerHas: "300 301 [15 155 -1]",
		saveRules: []frozen.Rule{
			frozen.Drop("github.com/hashicorp/go-immutable-radix/v2.Node.mutateCh"),
			frozen.Drop("github.com/hashicorp/go-immutable-radix/v2.leafNode.mutateCh"),
		},
	}.check(t)
}
