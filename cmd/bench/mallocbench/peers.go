package mallocbench

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/bytedance/gopkg/lang/mcache"
	"modernc.org/memory"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/malloc"
)

// Names of the sides.
const (
	ours         = "malloc.Heap.AllocUninit"
	oursZeroed   = "malloc.Heap.Alloc"
	plainGo      = "plain Go"
	goMake       = "make"
	pools        = "sync.Pool by power of two"
	bytedance    = "mcache"
	modernc      = "modernc behind a mutex"
	moderncAlone = "modernc, unshared"
	cgoJemalloc  = "jemalloc through cgo, zeroed"
	cMimalloc    = "C on mimalloc"
)

// An allocator is one competitor, for the workloads in which the same indirect
// call on every side is small beside the work.
type allocator struct {
	alloc func(n int) []byte
	free  func(b []byte)
	close func()
}

func newAllocator(name string) allocator {
	switch name {
	case ours, oursZeroed:
		h := malloc.NewHeap(malloc.Options{})
		a := allocator{h.AllocUninit, h.Free, func() { measure.Must(h.Close()) }}
		if name == oursZeroed {
			a.alloc = h.Alloc
		}
		return a
	case goMake:
		return allocator{func(n int) []byte { return make([]byte, n) }, func([]byte) {}, func() {}}
	case pools:
		p := new(powerOfTwoPools)
		return allocator{p.alloc, p.free, func() {}}
	case bytedance:
		return allocator{func(n int) []byte { return mcache.Malloc(n) }, mcache.Free, func() {}}
	case modernc:
		m := new(lockedModernc)
		return allocator{m.alloc, m.free, func() { measure.Must(m.Close()) }}
	case moderncAlone:
		m := new(memory.Allocator)
		return allocator{
			func(n int) []byte { b, _ := m.Malloc(n); return b },
			func(b []byte) { _ = m.Free(b) },
			func() { measure.Must(m.Close()) },
		}
	case cgoJemalloc:
		return allocator{jemallocCalloc, jemallocFree, func() {}}
	}
	panic("no allocator is named " + name)
}

// powerOfTwoPools pool bare pointers, so that a put allocates nothing.
type powerOfTwoPools [32]sync.Pool

func (p *powerOfTwoPools) alloc(n int) []byte {
	class := bits.Len(uint(n - 1))
	if start, ok := p[class].Get().(*byte); ok {
		return unsafe.Slice(start, 1<<class)[:n]
	}
	return make([]byte, n, 1<<class)
}

func (p *powerOfTwoPools) free(b []byte) { p[bits.Len(uint(cap(b)-1))].Put(unsafe.SliceData(b)) }

type lockedModernc struct {
	mu sync.Mutex
	memory.Allocator
}

func (m *lockedModernc) alloc(n int) []byte {
	m.mu.Lock()
	b, _ := m.Malloc(n) // a failure shows as a fault at the first write
	m.mu.Unlock()
	return b
}

func (m *lockedModernc) free(b []byte) {
	m.mu.Lock()
	_ = m.Free(b)
	m.mu.Unlock()
}
