package walk

import (
	"cmp"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// LargeMap is the length from which a map is read in order of address. It is a variable so
// that tests can reach that path quickly.
var LargeMap = 1 << 14

// EachEntry visits the entries of a map. The addresses last until visit returns.
func (g *Graph) EachEntry(l *layout.Layout, header unsafe.Pointer, visit func(key, elem unsafe.Pointer)) {
	switch {
	case l.Table == nil && g.rules != nil && l.Elem.HasHooks:
		eachAndStoreBack(l, header, visit)
	case l.Table != nil && l.IsFollowed && xunsafe.MapLen(header) >= LargeMap && g.rules == nil:
		g.eachInOrder(l, header, visit)
	default:
		l.EachEntry(header, visit)
	}
}

// eachAndStoreBack is for a visit that changes the elements, of which reflection shows only copies.
func eachAndStoreBack(l *layout.Layout, header unsafe.Pointer, visit func(key, elem unsafe.Pointer)) {
	l.EachEntry(header, func(key, elem unsafe.Pointer) {
		visit(key, elem)
		if m, k := l.MapAt(header), reflect.NewAt(l.Key.Type, key).Elem(); m.MapIndex(k).IsValid() {
			m.SetMapIndex(k, reflect.NewAt(l.Elem.Type, elem).Elem())
		}
	})
}

// eachInOrder goes roughly by the address that each entry points to. The order of their
// hashes would take a cache miss at every step; this way a walk goes through memory as the
// program did when it built the map.
func (g *Graph) eachInOrder(l *layout.Layout, header unsafe.Pointer, visit func(key, elem unsafe.Pointer)) {
	order := g.orders[header]
	if order == nil {
		if order = new(image.Scratch); g.orders == nil {
			g.orders = map[unsafe.Pointer]*image.Scratch{}
		}
		g.orders[header] = order
		sortSlots(l, header, order)
	}
	slots := xunsafe.Cast[xunsafe.MapSlot](order.Bytes())
	slots = slots[:min(len(slots), xunsafe.MapLen(header))]
	for i, slot := range slots {
		if slot == 0 {
			FailChanged()
		}
		if i+2*valuesAhead < len(slots) && slots[i+2*valuesAhead] != 0 {
			key, elem := l.Table.Entry(slots[i+2*valuesAhead])
			xunsafe.Prefetch(uintptr(key))
			xunsafe.Prefetch(uintptr(elem))
			key, elem = l.Table.Entry(slots[i+valuesAhead])
			prefetchTargets(l.Key, key)
			prefetchTargets(l.Elem, elem)
		}
		visit(l.Table.Entry(slot))
	}
}

// sortSlots is a counting sort by some middle bits of the addresses.
func sortSlots(l *layout.Layout, header unsafe.Pointer, order *image.Scratch) {
	entries := xunsafe.MapLen(header)
	buckets := uintptr(1) << (bits.Len(uint(entries)) - 1) / 4
	counters := image.NewScratch(uint64(buckets+2) * uint64(xunsafe.WordSize))
	defer counters.Release()
	next := xunsafe.Cast[int](counters.Bytes())
	bucketOf := func(key, elem unsafe.Pointer) uintptr {
		return cmp.Or(firstTarget(l.Elem, elem), firstTarget(l.Key, key)) >> 10 & (max(buckets, 1) - 1)
	}
	l.EachEntry(header, func(key, elem unsafe.Pointer) { next[bucketOf(key, elem)+1]++ })
	for i := range buckets {
		next[i+1] += next[i]
	}
	*order = image.NewScratch(uint64(entries) * 8)
	slots := xunsafe.Cast[xunsafe.MapSlot](order.Bytes())
	for part := range xunsafe.MapParts(header) {
		for slot := range l.Table.Slots(header, part) {
			at := &next[bucketOf(l.Table.Entry(slot))]
			if *at >= entries {
				FailChanged()
			}
			slots[*at] = slot
			*at++
		}
	}
}

// firstTarget returns an address that a value points to, or 0.
func firstTarget(l *layout.Layout, value unsafe.Pointer) uintptr {
	for i := range l.Ops {
		if o := &l.Ops[i]; o.Kind <= layout.Interface {
			return targetOf(o, value)
		}
	}
	return 0
}

// targetOf is for the kinds up to Interface. A reader may be storing a message's lazy field.
func targetOf(o *layout.Op, value unsafe.Pointer) uintptr {
	if o.Kind == layout.Interface {
		return uintptr((*xunsafe.Interface)(o.At(value)).Data)
	}
	return xunsafe.Peek(uintptr(o.At(value)))
}

// A walk spends most of its time waiting for memory, one pointer after another. So it asks
// early for what the values ahead point to, and those waits overlap.
const valuesAhead = 4

// PrefetchAhead is called before value i of count is visited.
func PrefetchAhead(l *layout.Layout, values unsafe.Pointer, i uintptr, count int) {
	if i == 0 {
		for j := range uintptr(min(count, valuesAhead)) {
			prefetchTargets(l, unsafe.Add(values, j*l.Size))
		}
	}
	if i += valuesAhead; i < uintptr(count) {
		prefetchTargets(l, unsafe.Add(values, i*l.Size))
	}
}

func prefetchTargets(l *layout.Layout, value unsafe.Pointer) {
	for i := range l.Ops {
		if o := &l.Ops[i]; o.Kind <= layout.Interface {
			if target := targetOf(o, value); target != 0 {
				xunsafe.Prefetch(target)
			}
		}
	}
}
