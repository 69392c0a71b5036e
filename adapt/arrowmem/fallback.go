package arrowmem

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// A fallback supplies Go memory for requests that the heap refuses. It lists those
// buffers, so that a free of any other Go memory is still an error. The nil fallback
// supplies nothing.
type fallback struct {
	refused func(error)
	count   atomic.Int64 // of buffers, so that a free seldom has to look
	buffers sync.Map     // keyed by first byte
}

// allocate returns n > 0 zeroed bytes in answer to the heap's error, or panics with it.
func (f *fallback) allocate(n int, refusal error) []byte {
	if f == nil || !errors.Is(refusal, memyard.ErrOutOfMemory) {
		panic(refusal)
	}
	if f.refused != nil {
		f.refused(refusal)
	}
	b, err := vmem.MakeBytes(n, alignment)
	if err != nil {
		panic(refusal)
	}
	f.count.Add(1)
	f.buffers.Store(&b[0], struct{}{})
	return b
}

func (f *fallback) mayHold(b []byte) bool { return f != nil && cap(b) > 0 && f.count.Load() > 0 }

func (f *fallback) holds(b []byte) (found bool) {
	if f.mayHold(b) {
		_, found = f.buffers.Load(&b[:1][0])
	}
	return found
}

// free reports whether b was one of the fallback's buffers.
func (f *fallback) free(b []byte) (found bool) {
	if f.mayHold(b) {
		if _, found = f.buffers.LoadAndDelete(&b[:1][0]); found {
			f.count.Add(-1)
		}
	}
	return found
}
