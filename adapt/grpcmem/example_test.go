package grpcmem_test

import (
	"fmt"

	"github.com/memyard/memyard/adapt/grpcmem"
	"github.com/memyard/memyard/malloc"
)

func Example() {
	heap := malloc.NewHeap(malloc.Options{Name: "grpc"})

	// Pass pool wherever gRPC takes a mem.BufferPool. gRPC then makes these calls.
	pool := grpcmem.New(heap, grpcmem.Options{FreeDropped: true})
	frame := pool.Get(16384)
	fmt.Println(heap.Stats().Live)
	pool.Put(frame)
	fmt.Println(heap.Stats().Live)
	// Output:
	// 16384
	// 0
}
