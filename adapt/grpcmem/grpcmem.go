// Package grpcmem pools gRPC's message buffers, in Go memory or off the Go heap. A [Pool]
// satisfies mem.BufferPool of google.golang.org/grpc, which this package does not import.
//
//	func init() {
//		experimental.SetDefaultBufferPool(new(grpcmem.Pool))
//	}
//
// # Buffers that never come back
//
// gRPC leaves some buffers to the collector. It never puts back one of 1 KiB or less, and
// it drops whatever a stream has received but not read when the call ends, as a cancelled
// call may. Only the collector can tell when the bytes of such a buffer are out of use, so
// by default buffers are Go memory. They are off-heap only with [Options.FreeDropped].
package grpcmem

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/malloc"
)

const (
	// maxUnpooled is the largest capacity that gRPC's mem.NewBuffer never puts back.
	maxUnpooled = 1 << 10

	defaultMaxBytes = 256 << 20
)

// Options configure a [Pool]. Its name and budget are those of its heap.
type Options struct {
	// MaxBytes caps the off-heap bytes that are handed out and not yet back.
	// Further buffers are Go memory. The default is 256 MiB.
	MaxBytes int64

	// FreeDropped takes buffers from the heap, and frees one that is dropped without Put after a
	// collection. An idle connection holds the last frame that it read, until the next.
	//
	// It needs your promise that a buffer's bytes are used only while the pointer from Get is held,
	// as a mem.Buffer holds it, and that Put gets that very pointer. gRPC and its protobuf codec keep
	// it. A codec that keeps the bytes but lets go of the mem.Buffer has them freed while in use.
	FreeDropped bool
}

// A Pool hands out gRPC's buffers, each of which lives until it is put back. With
// [Options.FreeDropped], stop every server and connection before closing the heap.
// Any goroutine may call it. The zero value is ready, and a copy is the same pool.
type Pool struct {
	_       [0]sync.Mutex // has go vet report a copy
	offHeap *offHeap      // nil without FreeDropped
}

// New returns a pool. With o.FreeDropped its buffers come from h, which stays
// the caller's to close. A nil h means [malloc.Default]. It panics if o.MaxBytes is negative.
func New(h *malloc.Heap, o Options) *Pool {
	if o.MaxBytes < 0 {
		panic(fmt.Errorf("grpcmem: %w: MaxBytes %d is negative; pass 0 or more", memyard.ErrInvalidArgument, o.MaxBytes))
	}
	if !o.FreeDropped {
		return new(Pool)
	}
	if h == nil {
		h = malloc.Default()
	}
	return &Pool{offHeap: &offHeap{heap: h, maxBytes: cmp.Or(o.MaxBytes, defaultMaxBytes)}}
}

// Get returns length zeroed bytes. gRPC cannot take an error here, so they are Go
// memory when MaxBytes is reached or the heap refuses.
func (p *Pool) Get(length int) *[]byte {
	if p == nil {
		panic(errNotMade)
	}
	if length < 0 {
		panic(fmt.Errorf("grpcmem: %w: length %d is negative; pass 0 or more", memyard.ErrInvalidArgument, length))
	}
	if p.offHeap == nil {
		return new(getGo(length))
	}
	if buf := p.offHeap.get(length); buf != nil {
		return buf
	}
	return new(make([]byte, length))
}

// Put gives back a buffer from Get. It may have been shortened, but must keep its start and
// capacity. Neither buf nor its bytes may be used again. With [Options.FreeDropped],
// memory that is not a block of the heap is left to the collector, and a block that is free already
// panics with [memyard.ErrDoubleFree].
func (p *Pool) Put(buf *[]byte) {
	if p == nil {
		panic(errNotMade)
	}
	if buf == nil || cap(*buf) <= maxUnpooled {
		return
	}
	if p.offHeap == nil {
		if putGo(*buf) {
			*buf = nil // so that a second Put does nothing
		}
		return
	}
	switch err := p.offHeap.free(buf); {
	case err == nil:
		p.offHeap.pointers.Put(buf)
	case errors.Is(err, memyard.ErrInvalidFree), errors.Is(err, memyard.ErrClosed):
	default:
		panic(err)
	}
}

var errNotMade = fmt.Errorf("grpcmem: %w: the Pool is nil; make one with New", memyard.ErrInvalidArgument)
