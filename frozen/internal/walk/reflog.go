package walk

import (
	"iter"
	"unsafe"

	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A ref is one reference that a scan met: where it leads, and to what.
type ref struct {
	key    key
	packed uint64 // the size in bytes, whether it was met under a guard, and the ID of the layout
}

func newRef(k key, size uintptr, l *layout.Layout, isGuarded bool) ref {
	r := ref{k, uint64(size)<<(layout.IDBits+1) | uint64(l.ID)}
	if isGuarded {
		r.packed |= 1 << layout.IDBits
	}
	return r
}

func (r ref) size() uintptr    { return uintptr(r.packed >> (layout.IDBits + 1)) }
func (r ref) end() key         { return r.key + key(r.size()) }
func (r ref) isGuarded() bool  { return r.packed>>layout.IDBits&1 != 0 }
func (r ref) layoutID() uint64 { return r.packed & (1<<layout.IDBits - 1) }

const refSize = unsafe.Sizeof(ref{})

// A refLog is the refs of a scan. It is gone before the copy starts.
type refLog struct {
	first     [64]ref // so that a small value allocates nothing
	chunks    []image.Scratch
	next, end uintptr // in the last chunk
	count     int

	// Some refs that are logged and known to be shared, so that a part with a million references
	// to it takes few entries. It is nil while the log is short.
	repeated *[4096]ref
}

func (l *refLog) repeatedAt(k key) *ref { return &l.repeated[uint32(k>>3)*0x9e3779b1>>20] }

func (l *refLog) hasRepeated(r ref) bool { return l.repeated != nil && *l.repeatedAt(r.key) == r }

func (l *refLog) noteRepeated(r ref) {
	if l.repeated == nil {
		if l.count < len(l.repeated) {
			return
		}
		l.repeated = new([len(l.repeated)]ref)
	}
	*l.repeatedAt(r.key) = r
}

func (l *refLog) add(r ref) {
	if l.count++; l.count <= len(l.first) {
		l.first[l.count-1] = r
		return
	}
	if l.next == l.end {
		l.grow()
	}
	*(*ref)(xunsafe.Pointer(l.next)) = r
	l.next += refSize
}

func (l *refLog) grow() {
	chunk := image.NewScratch(min(4<<10<<min(len(l.chunks), 16), uint64(vmem.HugePageSize)))
	l.chunks, l.next, l.end = append(l.chunks, chunk), chunk.Start, chunk.Start+chunk.Size
}

// all yields the refs in runs, which may be changed.
func (l *refLog) all() iter.Seq[[]ref] {
	return func(yield func([]ref) bool) {
		more := yield(l.first[:min(l.count, len(l.first))])
		for i, left := 0, l.count-len(l.first); more && left > 0; i++ {
			refs := xunsafe.Cast[ref](l.chunks[i].Bytes())
			more, left = yield(refs[:min(left, len(refs))]), left-len(refs)
		}
	}
}

func (l *refLog) release() {
	for i := range l.chunks {
		l.chunks[i].Release()
	}
	l.chunks, l.next, l.end, l.count, l.repeated = nil, 0, 0, 0, nil
}
