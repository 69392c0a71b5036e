package grpcmem

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard/malloc"
)

// An offHeap hands out the blocks of a heap, and frees those whose pointer is dropped.
type offHeap struct {
	heap     *malloc.Heap
	maxBytes int64
	pointers sync.Pool // of *[]byte that hold nil
	outBytes atomic.Int64
}

// get returns nil if the buffer must be Go memory.
func (o *offHeap) get(length int) *[]byte {
	if length <= maxUnpooled || int64(length) > o.maxBytes {
		return nil
	}
	if o.outBytes.Add(int64(length)) <= o.maxBytes {
		if b, err := o.heap.TryAlloc(length); err == nil {
			buf := o.newPointer()
			*buf = b
			return buf
		}
	}
	o.outBytes.Add(-int64(length))
	return nil
}

func (o *offHeap) newPointer() *[]byte {
	buf, ok := o.pointers.Get().(*[]byte)
	if !ok {
		// Unlike a cleanup, a finalizer sees what the pointer holds by then, so
		// one serves all the buffers that pass through it.
		buf = new([]byte)
		runtime.SetFinalizer(buf, o.freeDropped)
	}
	return buf
}

func (o *offHeap) free(buf *[]byte) error {
	if err := o.heap.TryFree(*buf); err != nil {
		return err
	}
	o.outBytes.Add(-int64(cap(*buf)))
	*buf = nil
	return nil
}

func (o *offHeap) freeDropped(buf *[]byte) {
	if *buf != nil {
		_ = o.free(buf) // there is no caller to tell
	}
}
