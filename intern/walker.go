package intern

import (
	"bytes"
	"reflect"
	"sync"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A walker is the state of one call.
type walker struct {
	schema *layout.Schema
	types  layout.DynamicCache

	parts []part // the root is the first
	refs  []ref
	order []int // the parts that may be replaced, each before those that it refers to

	// scratch has the bytes of each part that has pointers. The collector does not look here, so the
	// argument keeps the old targets alive, and made the new ones.
	scratch []uint64
	made    []unsafe.Pointer

	known  []int // a hash set of parts by their address, in which 0 is unused
	spans  []span
	kept   []uintptr        // the targets of pointers that stay as they are
	unread []*layout.Layout // of what was left without a look inside

	headers [2]xunsafe.Slice // for package reflect, which needs them on the heap

	surveying
	sharing
}

// A part is the target of a reference: values, a value in an interface, a map or a long string.
type part struct {
	source, result unsafe.Pointer
	via            *layout.Op
	layout         *layout.Layout
	count          int     // of values, entries or bytes
	content        uintptr // its offset in the scratch

	firstRef, endRef int
	holder           int // itself, or for a box the nearest part that is none

	// waiting counts the references to it that have no place in the order, and its pins.
	waiting int

	reach    uint64 // the most bytes that it keeps alive, or unbounded
	kind     partKind
	isUnread bool
}

type partKind uint8

// The kinds are few enough to lie in the low bits of a type's address.
const (
	valuesPart partKind = iota
	boxPart             // the memory in which an interface keeps its value
	mapPart
	textPart
)

const unbounded = 1 << 62

// isFree reports whether a part has a place in the order.
func (p *part) isFree() bool { return p.waiting == 0 }

// size returns the bytes of a part's content.
func (p *part) size() uintptr {
	if p.kind == mapPart {
		return uintptr(p.count) * equal.Stride(p.layout)
	}
	return uintptr(p.count) * p.layout.Size
}

// A ref is a pointer in the scratch.
type ref struct {
	slot    uintptr
	target  int // a part, or shortText
	isSlice bool
}

// A short string needs no part, since it costs little to look it up each time that it is met.
const (
	shortText    = -1
	longestShort = 64
)

var spareWalkers = sync.Pool{New: func() any { return new(walker) }}

func newWalker(s *layout.Schema) *walker {
	w := spareWalkers.Get().(*walker)
	if w.schema != s {
		w.schema, w.types = s, layout.DynamicCache{}
	}
	return w
}

func (w *walker) release() {
	const mostKept = 1 << 14
	if max(cap(w.parts), cap(w.refs), cap(w.made), cap(w.scratch)/8) > mostKept {
		return
	}
	clear(w.parts)
	clear(w.made)
	w.parts, w.refs, w.order, w.scratch, w.made, w.unread = w.parts[:0], w.refs[:0], w.order[:0], w.scratch[:0], w.made[:0], w.unread[:0]
	w.kept, w.surveying, w.sharing = w.kept[:0], surveying{}, sharing{}
	spareWalkers.Put(w)
}

func (w *walker) at(offset uintptr) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(w.scratch)), offset)
}

func (w *walker) rootContent() unsafe.Pointer { return w.at(0) }

// contentOf returns where the bytes of a part lie, with their references replaced.
func (w *walker) contentOf(p *part) unsafe.Pointer {
	if p.kind != mapPart && !p.layout.HasPointers {
		return p.source
	}
	return w.at(p.content)
}

func bytesAt(p unsafe.Pointer, size uintptr) []byte { return unsafe.Slice((*byte)(p), size) }

// redirect has a reference lead to something new. It caps a slice, so that append copies it.
func (w *walker) redirect(r ref, to unsafe.Pointer) {
	if *(*uintptr)(w.at(r.slot)) = uintptr(to); r.isSlice {
		s := (*xunsafe.Slice)(w.at(r.slot))
		s.Cap = s.Len
	}
}

// build makes a new part from p's content. Pointers go through package reflect, so the collector sees them.
func (w *walker) build(p *part) (built unsafe.Pointer) {
	switch l, content := p.layout, w.contentOf(p); {
	case p.kind == mapPart:
		m := reflect.MakeMapWithSize(l.Type, p.count)
		for i := range uintptr(p.count) {
			key := unsafe.Add(content, i*equal.Stride(l))
			m.SetMapIndex(reflect.NewAt(l.Key.Type, key).Elem(), reflect.NewAt(l.Elem.Type, unsafe.Add(key, equal.ElemOffset(l))).Elem())
		}
		built = m.UnsafePointer()
	case !l.HasPointers: // the runtime aligns these by their size
		built = unsafe.Pointer(&cloneExactly(bytesAt(content, p.size()))[0])
	case p.count == 1:
		value := reflect.New(l.Type)
		value.Elem().Set(reflect.NewAt(l.Type, content).Elem())
		built = value.UnsafePointer()
	default:
		w.headers[0] = xunsafe.Slice{Data: content, Len: p.count, Cap: p.count}
		to := reflect.NewAt(l.SliceType, unsafe.Pointer(&w.headers[1])).Elem()
		to.Grow(p.count)
		to.SetLen(p.count)
		reflect.Copy(to, reflect.NewAt(l.SliceType, unsafe.Pointer(&w.headers[0])).Elem())
		built, w.headers = to.UnsafePointer(), [2]xunsafe.Slice{}
	}
	w.made = append(w.made, built)
	return built
}

// cloneExactly is bytes.Clone, which would round a few bytes up to 8 or 16.
func cloneExactly(b []byte) []byte {
	if len(b) >= 16 {
		return bytes.Clone(b)
	}
	clone := make([]byte, len(b))
	copy(clone, b)
	return clone
}
