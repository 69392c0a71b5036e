package walk

import (
	"unsafe"

	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An order is the entries of a large map, sorted by an address that each points to. The order of
// their hashes would take a cache miss at every step. This way a walk goes through memory as the
// program did when it built the map.
//
// The row of a small entry is a copy of it, whose targets the map keeps alive. That of a larger one
// is a [slotRow].
type order struct {
	rows    image.Scratch
	count   uintptr
	stride  uintptr
	sortsBy uintptr // the offset in a row of the address
	isCopy  bool
	walkers int // a merged map may lead to itself
}

type slotRow struct {
	slot   xunsafe.MapSlot
	target uintptr
}

const mostCopiedEntry = 32

// eachInOrder keeps the order from the first walk for the second, and then gives its memory back.
func (g *Graph) eachInOrder(l *layout.Layout, header unsafe.Pointer, visit func(key, elem unsafe.Pointer)) {
	o := g.orders[header]
	if o == nil {
		if o = new(order); g.orders == nil {
			g.orders = map[unsafe.Pointer]*order{}
		}
		g.orders[header] = o
	}
	if o.count == 0 {
		o.fill(l, header)
		o.sort()
	}
	o.walkers++
	for i := range o.count {
		if i+valuesAhead < o.count {
			key, elem := o.entry(l, i+valuesAhead)
			prefetchTargets(l.Key, key)
			prefetchTargets(l.Elem, elem)
		}
		visit(o.entry(l, i))
	}
	if o.walkers--; g.isScanned && o.walkers == 0 {
		o.rows.Release()
		o.count = 0
	}
}

func (o *order) row(i uintptr) unsafe.Pointer { return xunsafe.Pointer(o.rows.Start + i*o.stride) }

func (o *order) entry(l *layout.Layout, i uintptr) (key, elem unsafe.Pointer) {
	if o.isCopy {
		return o.row(i), unsafe.Add(o.row(i), equal.ElemOffset(l))
	}
	if i += valuesAhead; i < o.count {
		key, _ = l.Table.Entry((*slotRow)(o.row(i)).slot)
		xunsafe.PrefetchPair(uintptr(key))
	}
	return l.Table.Entry((*slotRow)(o.row(i - valuesAhead)).slot)
}

// firstTarget returns the offset in a value of the first address that a walk follows.
func firstTarget(l *layout.Layout) (offset uintptr, found bool) {
	for i := range l.Ops {
		if o := &l.Ops[i]; o.Kind == layout.Interface {
			return o.Offset + xunsafe.WordSize, true
		} else if o.Kind < layout.Interface {
			return o.Offset, true
		}
	}
	return 0, false
}

func (o *order) fill(l *layout.Layout, header unsafe.Pointer) {
	offset, inElem := firstTarget(l.Elem)
	if o.sortsBy = equal.ElemOffset(l) + offset; !inElem {
		offset, _ = firstTarget(l.Key)
		o.sortsBy = offset
	}
	o.count, o.stride = uintptr(xunsafe.MapLen(header)), equal.Stride(l)
	if o.isCopy = o.stride <= mostCopiedEntry; !o.isCopy {
		o.stride, o.sortsBy = unsafe.Sizeof(slotRow{}), unsafe.Offsetof(slotRow{}.target)
	}
	o.rows = image.NewScratch(uint64(o.count)*uint64(o.stride) + 8) // so that a last element without a size lies inside
	next := uintptr(0)
	for part := range xunsafe.MapParts(header) {
		for slot := range l.Table.Slots(header, part) {
			if next == o.count {
				FailChanged()
			}
			switch key, elem := l.Table.Entry(slot); {
			case o.isCopy:
				copy(xunsafe.BytesOf(o.row(next), l.Key.Size), xunsafe.BytesOf(key, l.Key.Size))
				copy(xunsafe.BytesOf(unsafe.Add(o.row(next), equal.ElemOffset(l)), l.Elem.Size), xunsafe.BytesOf(elem, l.Elem.Size))
			case inElem:
				*(*slotRow)(o.row(next)) = slotRow{slot, xunsafe.Peek(uintptr(elem) + offset)}
			default:
				*(*slotRow)(o.row(next)) = slotRow{slot, xunsafe.Peek(uintptr(key) + offset)}
			}
			next++
		}
	}
	if next != o.count {
		FailChanged()
	}
}

// sort is a radix sort by bits 6 to 32 of the addresses, which is as much order as caches can use.
func (o *order) sort() {
	const digitBits = 9
	other := *o
	other.rows = image.NewScratch(uint64(o.rows.Size))
	defer other.rows.Release()
	for shift := 6; shift < 32; shift += digitBits {
		digitOf := func(i uintptr) uintptr {
			return *(*uintptr)(unsafe.Add(o.row(i), o.sortsBy)) >> shift % (1 << digitBits)
		}
		var next [1<<digitBits + 1]uintptr
		for i := range o.count {
			next[digitOf(i)+1]++
		}
		for digit := range 1 << digitBits {
			next[digit+1] += next[digit]
		}
		for i := range o.count {
			at := &next[digitOf(i)]
			copy(xunsafe.BytesOf(other.row(*at), o.stride), xunsafe.BytesOf(o.row(i), o.stride))
			*at++
		}
		o.rows, other.rows = other.rows, o.rows
	}
}
