// Package grpcmem keeps gRPC's message buffers off the Go heap. A [Pool] satisfies
// mem.BufferPool of google.golang.org/grpc, which this package does not import.
//
//	func init() {
//		pool := grpcmem.New(malloc.Default(), grpcmem.Options{FreeDropped: true})
//		experimental.SetDefaultBufferPool(pool)
//	}
//
// # Buffers that never come back
//
// gRPC leaves some buffers to the collector. It never puts back one of 1 KiB or
// less, so those are Go memory here. It also drops whatever a stream has received
// but not read when the call ends, as a cancelled call may. Those stay allocated
// unless [Options.FreeDropped] is set, and [Options.MaxBytes] bounds the loss.
package grpcmem

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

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

	// FreeDropped frees a buffer once the collector finds that the pointer from
	// Get was dropped without Put. That is safe with gRPC itself and its protobuf
	// codec. It is not safe with a codec that keeps a buffer's bytes but lets go of
	// the mem.Buffer, or that copies the slice and puts back a pointer to the copy.
	// The heap must then stay open, because a free may come at any time. An idle
	// connection keeps the last frame that it read, so that one waits for the next.
	FreeDropped bool
}

// A Pool hands gRPC the blocks of one heap. A buffer lives until it is put back or
// the heap is closed, so stop every server and connection before closing that.
// Any goroutine may call it.
type Pool struct {
	heap     *malloc.Heap
	maxBytes int64
	pointers sync.Pool // of *[]byte that hold nil
	outBytes atomic.Int64
}

// New returns a pool on h, which stays the caller's to close. A nil h means
// [malloc.Default]. It panics if o.MaxBytes is negative.
func New(h *malloc.Heap, o Options) *Pool {
	if o.MaxBytes < 0 {
		panic(fmt.Errorf("grpcmem: %w: MaxBytes %d is negative; pass 0 or more", memyard.ErrInvalidArgument, o.MaxBytes))
	}
	if h == nil {
		h = malloc.Default()
	}
	p := &Pool{heap: h, maxBytes: cmp.Or(o.MaxBytes, defaultMaxBytes)}
	p.pointers.New = func() any {
		buf := new([]byte)
		if o.FreeDropped {
			// Unlike a cleanup, a finalizer sees what the pointer holds by then, so
			// one serves all the buffers that pass through it.
			runtime.SetFinalizer(buf, p.freeDropped)
		}
		return buf
	}
	return p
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
	if length > maxUnpooled && int64(length) <= p.maxBytes {
		if buf := p.offHeap(length); buf != nil {
			return buf
		}
	}
	b := make([]byte, length)
	return &b
}

func (p *Pool) offHeap(length int) *[]byte {
	if p.outBytes.Add(int64(length)) <= p.maxBytes {
		if b, err := p.heap.TryAlloc(length); err == nil {
			buf, _ := p.pointers.Get().(*[]byte)
			*buf = b
			return buf
		}
	}
	p.outBytes.Add(-int64(length))
	return nil
}

// Put gives a buffer back. It may have been shortened, but must keep its start and
// capacity. Neither buf nor its bytes may be used again. Memory that is not a block
// of the heap is left to the collector, and a block that is free already panics
// with [memyard.ErrDoubleFree].
func (p *Pool) Put(buf *[]byte) {
	if p == nil {
		panic(errNotMade)
	}
	if buf == nil || cap(*buf) <= maxUnpooled || p.heap == nil { // the zero Pool gives out only Go memory
		return
	}
	switch err := p.free(buf); {
	case err == nil:
		p.pointers.Put(buf)
	case errors.Is(err, memyard.ErrInvalidFree), errors.Is(err, memyard.ErrClosed):
	default:
		panic(err)
	}
}

var errNotMade = fmt.Errorf("grpcmem: %w: the Pool is nil; make one with New", memyard.ErrInvalidArgument)

func (p *Pool) free(buf *[]byte) error {
	if err := p.heap.TryFree(*buf); err != nil {
		return err
	}
	p.outBytes.Add(-int64(cap(*buf)))
	*buf = nil
	return nil
}

func (p *Pool) freeDropped(buf *[]byte) {
	if *buf != nil {
		_ = p.free(buf) // there is no caller to tell
	}
}
