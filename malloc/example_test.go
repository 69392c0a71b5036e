package malloc_test

import (
	"errors"
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/malloc"
)

func Example() {
	h := malloc.NewHeap(malloc.Options{})
	defer h.Close()

	b := h.Alloc(1 << 20) // zeroed, and out of the collector's sight
	copy(b, "hello")
	fmt.Println(string(b[:5]), h.Stats().Live)

	h.Free(b)
	fmt.Println(errors.Is(h.TryFree(b), memyard.ErrDoubleFree))
	// Output:
	// hello 1048576
	// true
}

func ExampleHeap_TryAlloc() {
	h := malloc.NewHeap(malloc.Options{Budget: memyard.NewBudget(1 << 20)})
	defer h.Close()

	_, err := h.TryAlloc(2 << 20)
	fmt.Println(errors.Is(err, memyard.ErrOutOfMemory))
	// Output: true
}

func ExampleHeap_Realloc() {
	b := malloc.Alloc(2)
	copy(b, []byte{1, 2})
	b = malloc.Realloc(b, 4)
	fmt.Printf("%d\n", b)
	malloc.Free(b)
	// Output: [1 2 0 0]
}

func ExampleHeap_AllocAligned() {
	sector := malloc.Default().AllocAligned(512, 4096) // as direct I/O needs
	defer malloc.Free(sector)
	fmt.Println(len(sector))
	// Output: 512
}

func ExamplePtr() {
	type word struct {
		text malloc.Slice[byte]
		next malloc.Ptr[word]
	}
	h := malloc.NewHeap(malloc.Options{})
	defer h.Close() // frees the whole list

	var head malloc.Ptr[word]
	for _, text := range []string{"heap", "the", "off"} {
		p := malloc.New[word](h)
		*p.Get() = word{malloc.Append(h, malloc.Slice[byte]{}, []byte(text)...), head}
		head = p
	}
	for p := head; !p.IsNil(); p = p.Get().next {
		fmt.Printf("%s\n", p.Get().text.Get())
	}
	// Output:
	// off
	// the
	// heap
}

func ExampleAppend() {
	h := malloc.Default()
	squares := malloc.MakeSlice[int](h, 0, 2)
	for i := range 5 {
		squares = malloc.Append(h, squares, i*i)
	}
	fmt.Println(squares.Get())
	malloc.FreeSlice(h, squares)
	// Output: [0 1 4 9 16]
}

func ExampleLocal() {
	h := malloc.NewHeap(malloc.Options{})
	defer h.Close()

	l := h.NewLocal()
	b := l.Alloc(64)
	l.Close()

	fmt.Println(h.Stats().Live) // the block outlives the Local
	h.Free(b)
	// Output: 64
}
