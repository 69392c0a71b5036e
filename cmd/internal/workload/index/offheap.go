package index

import (
	"iter"
	"slices"

	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offmap"
)

// offHeapIndex keeps the dictionary in an off-heap map, whose values are the
// headers of the lists. An arena would suit neither: lists outgrow their memory
// and words are dropped one by one, and an arena could reuse none of that.
type offHeapIndex struct {
	heap  *malloc.Heap
	words *offmap.Bytes
	lists *offmap.Values[postings]
}

type postings = malloc.Slice[posting]

func newOffHeapIndex() *offHeapIndex {
	// Both are dense, and are reached at random.
	words := offmap.NewBytes(offmap.Options{Name: "index words", HugePages: true})
	heap := malloc.NewHeap(malloc.Options{Name: "index lists", HugePages: true})
	return &offHeapIndex{heap, words, offmap.ValuesOf[postings](words)}
}

func (x *offHeapIndex) add(word []byte, p posting) {
	must(x.lists.Update(word, func(list *postings, _ bool) bool {
		*list = malloc.Append(x.heap, *list, p)
		return true
	}))
}

func (x *offHeapIndex) dropOddFiles() {
	for word, list := range x.lists.All() {
		if list = list.Truncate(len(slices.DeleteFunc(list.Get(), inOddFile))); list.Len() > 0 {
			must(x.lists.Set(word, list))
		} else {
			malloc.FreeSlice(x.heap, list)
			x.words.Delete(word)
		}
	}
}

func (x *offHeapIndex) all() iter.Seq2[[]byte, []posting] {
	return func(yield func([]byte, []posting) bool) {
		for word, list := range x.lists.All() {
			if !yield(word, list.Get()) {
				return
			}
		}
	}
}

func (x *offHeapIndex) close() {
	_ = x.words.Close()
	_ = x.heap.Close()
}

// must panics without memory, as Append does.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
