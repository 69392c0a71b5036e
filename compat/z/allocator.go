package z

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	smallestChunk = 512
	maxAlloc      = 1 << 30
	wordSize      = 8
)

// An Allocator hands out consecutive bytes from chunks of [Calloc] memory, which
// it owns. A slice from it is valid until Reset, TrimTo or Release. Make one with
// [NewAllocator].
//
// Any goroutines may call Allocate, AllocateAligned and Copy at once. The other
// methods need exclusive use. The embedded mutex is the caller's: the allocator
// never takes it.
type Allocator struct {
	sync.Mutex
	Ref uint64 // not zero, and unique in the process; see AllocatorFrom
	Tag string // under which new chunks are counted

	arena    *bump.Shared
	released bool
}

// allocators keeps each Allocator from NewAllocator to Release.
var allocators struct {
	invariant.Mutex[invariant.CompatTable]
	byRef   map[uint64]*Allocator
	lastRef uint64
}

// NewAllocator returns an allocator whose first chunk is sz rounded up to a power
// of two, and at least 512 bytes. It is never collected before Release.
func NewAllocator(sz int, tag string) *Allocator {
	first := max(sz, smallestChunk)
	if rounded := 1 << bits.Len(uint(first-1)); rounded > 0 {
		first = rounded
	}
	a := &Allocator{Tag: tag}
	a.arena = bump.NewShared(bump.Policy{FirstChunk: first, MaxChunk: max(first, maxAlloc), MaxRetained: math.MaxInt}, chunkSource{a})
	must(a.arena.Start())

	allocators.Lock()
	defer allocators.Unlock()
	if allocators.byRef == nil {
		allocators.byRef = map[uint64]*Allocator{}
		// Refs travel in messages. A random start keeps one from another process
		// from naming an allocator of this one.
		allocators.lastRef = rand.Uint64() >> 1
	}
	allocators.lastRef++
	a.Ref = allocators.lastRef
	allocators.byRef[a.Ref] = a
	return a
}

// chunkSource is Calloc as the bump.Source of one Allocator's arena.
type chunkSource struct{ owner *Allocator }

func (s chunkSource) Bytes(n int, _ account.Need) ([]byte, error) {
	if s.owner.released {
		return nil, fmt.Errorf("z: %w: the Allocator was released", memyard.ErrClosed)
	}
	return tryCalloc(n, s.owner.Tag)
}

func (chunkSource) Release(start unsafe.Pointer, n int) { Free(unsafe.Slice((*byte)(start), n)) }

// ChargeGo is for values with pointers, which an Allocator never holds.
func (chunkSource) ChargeGo(int, account.Need) error { return errors.ErrUnsupported }

func (chunkSource) MightFit(int, int) bool { return true }

// AllocatorFrom returns the live allocator whose Ref is ref, or nil. Any
// goroutine may call it.
func AllocatorFrom(ref uint64) *Allocator {
	allocators.Lock()
	defer allocators.Unlock()
	return allocators.byRef[ref]
}

// Allocators returns, for each tag, the number and size of its live allocators.
func Allocators() string {
	counts, sizes := map[string]int{}, map[string]uint64{}
	allocators.Lock()
	for _, a := range allocators.byRef {
		counts[a.Tag]++
		sizes[a.Tag] += a.Allocated()
	}
	allocators.Unlock()
	var text strings.Builder
	for _, tag := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "Tag: %s Num: %d Size: %s . ", tag, counts[tag], binarySize(sizes[tag]))
	}
	return text.String()
}

// Allocate returns sz bytes with cap == len, or nil for 0. They are not aligned,
// and after a Reset they are not zeroed. It panics if sz is negative or above
// MaxAlloc, or if there is no memory. A nil a gives zeroed Go memory.
func (a *Allocator) Allocate(sz int) []byte {
	if a == nil || a.arena == nil || uint(sz-1) >= maxAlloc {
		return a.allocateRarely(sz)
	}
	b, err := a.arena.Alloc(sz)
	must(err)
	return b
}

var errNotMade = invalid("the Allocator is nil or zero; make one with NewAllocator")

func (a *Allocator) engine() *bump.Shared {
	if a == nil || a.arena == nil {
		panic(errNotMade)
	}
	return a.arena
}

func (a *Allocator) allocateRarely(sz int) []byte {
	switch {
	case a == nil:
		b, err := memyard.GoHeap{}.TryAlloc(sz)
		must(err)
		return b
	case a.arena == nil && sz != 0:
		panic(errNotMade)
	case sz != 0:
		panic(invalid("an Allocator cannot allocate %d bytes; the most is %d", sz, maxAlloc))
	}
	return nil
}

// AllocateAligned is Allocate for bytes that are aligned to 8 and always zeroed.
// It uses up sz+7 bytes, and never returns nil.
func (a *Allocator) AllocateAligned(sz int) []byte {
	const slack = wordSize - 1
	if a == nil {
		return a.allocateRarely(sz)
	}
	if sz < 0 || sz > maxAlloc-slack {
		panic(invalid("an Allocator cannot allocate %d aligned bytes; the most is %d", sz, maxAlloc-slack))
	}
	b, err := a.engine().AllocZeroed(sz + slack)
	must(err)
	return b[xunsafe.Padding(b, wordSize):][:sz:sz]
}

// Copy returns a copy of buf, from Allocate.
func (a *Allocator) Copy(buf []byte) []byte {
	b := a.Allocate(len(buf))
	copy(b, buf)
	return b
}

// Reset starts over in constant time. It keeps every chunk and clears none.
func (a *Allocator) Reset() { a.engine().Reset() }

// Size returns the bytes consumed since the last Reset. A chunk that was left
// behind counts in full.
func (a *Allocator) Size() int { return a.engine().Used() }

// Allocated returns the total size of the chunks.
func (a *Allocator) Allocated() uint64 { return uint64(a.engine().Held()) }

// MaxAlloc returns the largest size that Allocate takes: 1 GiB.
func (a *Allocator) MaxAlloc() int { return maxAlloc }

// TrimTo keeps the leading chunks whose total stays below limit and frees the
// rest, in use or not. Follow it with Reset.
func (a *Allocator) TrimTo(limit int) { a.engine().TrimTo(limit) }

// Release frees every chunk. Allocating afterwards panics with
// [memyard.ErrClosed]. Release may be repeated, and a may be nil.
func (a *Allocator) Release() {
	if a == nil || a.arena == nil {
		return
	}
	allocators.Lock()
	wasLive := !a.released
	a.released = true
	delete(allocators.byRef, a.Ref)
	allocators.Unlock()
	if wasLive {
		a.arena.TrimTo(0)
	}
}

// String describes a for people.
func (a *Allocator) String() string {
	sizes := a.engine().ChunkSizes()
	return fmt.Sprintf("Allocator: %x\nChunks: %v\nSize: %d\n", a.Ref, sizes, a.Size())
}
