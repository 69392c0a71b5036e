package guard

import (
	"unsafe"

	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A fence makes pages of the Go heap inaccessible. It is for memory that nobody is bound
// to free, such as the chunk of an arena that may be left to the collector, and that
// therefore cannot lie in the ring. The pages hold no pointers, so the collector never
// reads them, and the fence keeps them from being reused until it is lifted.
type fence struct {
	report      [reportParts]string // as in a Block
	start, size uintptr
	pages       []byte
}

const (
	mostFences      = 4096 // each may split a mapping in three
	mostFencedBytes = 64 << 20
)

// fences is a queue in a circle, which the signal handler searches. It and the variables
// below are guarded by the ring's lock.
var fences [mostFences]fence

var (
	oldestFence, fenceCount, fencedBytes int

	// stuck holds the pages whose fence could not be lifted, which Go must never reuse.
	stuck *stuckPages
)

type stuckPages struct {
	pages []byte
	next  *stuckPages
}

// Fenceable returns n > 0 zeroed bytes of the Go heap that start an OS page, and share
// their pages with nothing else.
func Fenceable(n int) []byte {
	page := vmem.PageSize()
	b := make([]byte, xunsafe.AlignUp(n, page))
	if xunsafe.Padding(b, page) != 0 {
		b = make([]byte, len(b)+page)
	}
	return b[xunsafe.Padding(b, page):][:n:n]
}

// Fence makes any access to b, which came from Fenceable, fault until newer fences take
// its place. The fault prints the headline and the site. Fence does nothing if b is too
// large or the OS cannot protect pages. Unlike the rest, it hides its own locking.
//
//go:norace
func Fence(b []byte, headline string, ended *registry.Site) {
	if !vmem.CanMakeReadOnly || len(b) > mostFencedBytes/4 {
		return
	}
	pages := unsafe.Slice(&b[0], xunsafe.AlignUp(len(b), vmem.PageSize()))
	report := [reportParts]string{headline, ended.SharedText()}
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	ring.Lock()
	defer ring.Unlock()
	handleFaults()
	for fenceCount == mostFences || fencedBytes+len(pages) > mostFencedBytes {
		liftOldestFence()
	}
	fences[(oldestFence+fenceCount)%mostFences] = fence{report, xunsafe.Address(pages), uintptr(len(pages)), pages}
	fenceCount++
	fencedBytes += len(pages)
	_ = vmem.MakeInaccessible(pages) // only this check is lost
}

// LiftFences lifts every fence, for a test of the process's memory. It hides its own locking.
//
//go:norace
func LiftFences() {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	ring.Lock()
	defer ring.Unlock()
	for fenceCount > 0 {
		liftOldestFence()
	}
}

//go:norace
func liftOldestFence() {
	f := &fences[oldestFence]
	if vmem.MakeWritable(f.pages) != nil {
		stuck = &stuckPages{f.pages, stuck}
	}
	oldestFence, fenceCount, fencedBytes = (oldestFence+1)%mostFences, fenceCount-1, fencedBytes-len(f.pages)
	*f = fence{}
}

// ExplainFence returns what a fault at addr means, if addr lies behind a fence.
//
//go:norace
func ExplainFence(addr uintptr) (report string, ok bool) {
	ring.Lock()
	defer ring.Unlock()
	for i := range fences {
		if f := &fences[i]; addr-f.start < f.size {
			return f.report[0] + f.report[1], true
		}
	}
	return "", false
}
