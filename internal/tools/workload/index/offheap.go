package index

import (
	"iter"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offmap"
)

// offHeapIndex keeps the dictionary in an off-heap map, whose values are the
// headers of the lists. An arena would suit neither: lists outgrow their memory
// and words are dropped one by one, and an arena could reuse none of that.
type offHeapIndex struct {
	heap  *malloc.Heap
	words *offmap.Bytes
}

type postings = malloc.Slice[posting]

// A header is a list as bytes. It is copied in and out of the map, whose values
// are not aligned.
type header = [unsafe.Sizeof(postings{})]byte

func headerOf(list *postings) *header { return (*header)(unsafe.Pointer(list)) }

func listIn(value []byte) (list postings) {
	*headerOf(&list) = header(value)
	return list
}

// putList copies by words. One wide load of fields that were just stored would wait
// for the posting before them, which is often a cache miss.
func putList(value []byte, list postings) {
	for i := 0; i < len(header{}); i += 8 {
		*(*[8]byte)(value[i:]) = [8]byte(headerOf(&list)[i:])
	}
}

func newOffHeapIndex() *offHeapIndex {
	return &offHeapIndex{
		malloc.NewHeap(malloc.Options{Name: "index lists"}),
		offmap.NewBytes(offmap.Options{Name: "index words", HugePages: true}), // dense, and read at random
	}
}

func (x *offHeapIndex) add(word []byte, p posting) {
	known := x.words.View(word, func(value []byte) {
		putList(value, malloc.Append(x.heap, listIn(value), p))
	})
	if !known {
		list := malloc.Append(x.heap, postings{}, p)
		if err := x.words.Set(word, headerOf(&list)[:]); err != nil {
			panic(err) // as Append does without memory
		}
	}
}

func (x *offHeapIndex) dropOddFiles() {
	for word, value := range x.words.All() {
		list := listIn(value)
		if list = list.Truncate(len(slices.DeleteFunc(list.Get(), inOddFile))); list.Len() > 0 {
			putList(value, list)
		} else {
			malloc.FreeSlice(x.heap, list)
			x.words.Delete(word)
		}
	}
}

func (x *offHeapIndex) all() iter.Seq2[[]byte, []posting] {
	return func(yield func([]byte, []posting) bool) {
		for word, value := range x.words.All() {
			if !yield(word, listIn(value).Get()) {
				return
			}
		}
	}
}

func (x *offHeapIndex) close() {
	_ = x.words.Close()
	_ = x.heap.Close()
}
