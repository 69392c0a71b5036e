package intern

import (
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

	// levels has the places at which the order is cut, so that no part refers to one of its own piece.
	levels []int

	// scratch has the bytes of each part that has pointers. The collector does not look here, so the
	// argument keeps the old targets alive, and made the new ones.
	scratch []uint64
	made    []unsafe.Pointer

	block  []uint64  // in which a map is built
	hashes []uintptr // of its keys

	known  []int // a hash set of parts by their address, in which 0 is unused
	spans  []span
	kept   []span           // the targets of pointers that stay as they are
	unread []*layout.Layout // of what was left without a look inside

	pending pending
	surveying
	sharing
}

// A part is the target of a reference: values, a value in an interface, a map or a long string.
type part struct {
	via    *layout.Op
	layout *layout.Layout
	partState
}

// partState has no pointers, so stores to it need no write barrier. Its addresses are kept alive as those in the scratch are.
type partState struct {
	source, result uintptr
	count          int     // of values, entries or bytes
	content        uintptr // its offset in the scratch

	firstRef, endRef int
	holder           int // itself, or for a box the nearest part that is none

	// waiting counts the references to it that have no place in the order, and its pins.
	waiting int

	reach    uint64 // the most bytes that it keeps alive, or unbounded
	key      key
	kind     partKind
	isUnread bool

	hasChanged bool // one of its references has been replaced
	isStamped  bool // its copy gets a stamp, and via is a pointer
}

type partKind uint8

const (
	valuesPart partKind = iota
	boxPart             // the memory in which an interface keeps its value
	mapPart
	textPart
	stampedPart // only in keys, for a valuesPart that has a stamp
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

// heapSize returns about how many bytes a part's copy takes.
func (p *part) heapSize() uintptr {
	switch {
	case p.kind == mapPart:
		return uintptr(p.layout.MapBytes(p.count))
	case p.isStamped:
		return p.size() + stampSize
	}
	return p.size()
}

// A ref is a pointer in the scratch.
type ref struct {
	slot    uintptr
	target  int    // a part, shortText or boxedText
	hash    uint32 // of a short or boxed text, as in its key
	isSlice bool
}

// A short string needs no part, since it costs little to look it up each time that it is met.
const (
	shortText    = -1
	boxedText    = -2 // a short string in an interface, which is shared as one with its box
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
	clear(w.made)
	w.pending.forget() // after a panic
	w.parts, w.refs, w.order, w.scratch, w.made, w.unread = w.parts[:0], w.refs[:0], w.order[:0], w.scratch[:0], w.made[:0], w.unread[:0]
	w.kept, w.levels, w.surveying, w.sharing = w.kept[:0], w.levels[:0], surveying{}, sharing{}
	spareWalkers.Put(w)
}

func (w *walker) at(offset uintptr) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(w.scratch)), offset)
}

func (w *walker) rootContent() unsafe.Pointer { return w.at(0) }

// contentOf returns where the bytes of a part lie, with their references replaced.
func (w *walker) contentOf(p *part) unsafe.Pointer {
	if p.kind != mapPart && !p.layout.HasPointers {
		return xunsafe.Pointer(p.source)
	}
	return w.at(p.content)
}

// hold keeps a part alive until the call ends, so that its address may be stored as a number.
func (w *walker) hold(part unsafe.Pointer) uintptr {
	w.made = append(w.made, part)
	return uintptr(part)
}

// redirect has a reference lead to something new. It caps a slice, so that append copies it.
func (w *walker) redirect(r ref, to uintptr) {
	if *(*uintptr)(w.at(r.slot)) = to; r.isSlice {
		s := (*xunsafe.Slice)(w.at(r.slot))
		s.Cap = s.Len
	}
}
