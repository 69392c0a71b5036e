package global

import (
	"testing"

	"github.com/memyard/memyard/malloc"
)

var heap = malloc.NewHeap(malloc.Options{})

func TestHeap(*testing.T) { heap.Free(heap.Alloc(1)) }
