package frozen

import (
	"cmp"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A sourceMap is a map that is being read, in parts that can go to different workers.
type sourceMap struct {
	*layout
	header unsafe.Pointer

	// order has the entries of a large map, roughly by the address that each points
	// to. The order of their hashes would take a cache miss at every step; this way a
	// walk goes through memory as the program did when it built the map.
	order []ref
}

// A map of largeMap entries is read in order of address and finished by all workers.
// It is a variable so that tests can reach those paths quickly.
var largeMap = 1 << 15

const entriesPerPart = 256 // of an ordered map

func (g *graph) sourceMap(l *layout, header unsafe.Pointer) sourceMap {
	m := sourceMap{layout: l, header: header}
	if l.table != nil && l.isFollowed && xunsafe.MapLen(header) >= largeMap {
		order, ok := g.orders.Load(header)
		if !ok {
			order, _ = g.orders.LoadOrStore(header, m.sortEntries())
		}
		m.order = order.([]ref)
	}
	return m
}

// sortEntries returns refs whose packed field is a slot of the map.
func (m sourceMap) sortEntries() []ref {
	refs := make([]ref, 0, m.len())
	for part := range xunsafe.MapParts(m.header) {
		for slot := range m.table.Slots(m.header, part) {
			key, elem := m.table.Entry(slot)
			refs = append(refs, ref{cmp.Or(m.elem.firstTarget(elem), m.key.firstTarget(key)), uint64(slot)})
		}
	}
	refs, _ = dealBySheet([][]ref{refs})
	return refs
}

// firstTarget returns an address that a value points to, or 0.
func (l *layout) firstTarget(value unsafe.Pointer) uintptr {
	for i := range l.ops {
		if o := &l.ops[i]; o.kind <= opMap {
			return *(*uintptr)(o.at(value))
		} else if o.kind == opInterface {
			return uintptr((*xunsafe.Interface)(o.at(value)).Data)
		}
	}
	return 0
}

// mapAt returns the map whose header is m.
func (l *layout) mapAt(m unsafe.Pointer) reflect.Value {
	return reflect.NewAt(l.typ, unsafe.Pointer(&m)).Elem()
}

func (l *layout) mapLen(header unsafe.Pointer) int {
	if l.table != nil {
		return xunsafe.MapLen(header)
	}
	return reflectedLen(l, header)
}

// reflectedLen is apart so that only its own argument has to move to the heap.
//
//go:noinline
func reflectedLen(l *layout, header unsafe.Pointer) int { return l.mapAt(header).Len() }

func (m sourceMap) len() int { return m.mapLen(m.header) }

func (m sourceMap) parts() int {
	switch {
	case m.order != nil:
		return (len(m.order) + entriesPerPart - 1) / entriesPerPart
	case m.table != nil:
		return xunsafe.MapParts(m.header)
	}
	return 1
}

func (m sourceMap) orderedPart(part int) []ref {
	return m.order[part*entriesPerPart : min((part+1)*entriesPerPart, len(m.order))]
}

func (m sourceMap) partLen(part int) int {
	switch {
	case m.order != nil:
		return len(m.orderedPart(part))
	case m.table != nil:
		return xunsafe.MapPartLen(m.header, part)
	}
	return m.len()
}

// each visits the entries of one part. The addresses last until visit returns.
func (m sourceMap) each(part int, visit func(key, elem unsafe.Pointer)) {
	switch {
	case m.order != nil:
		for _, r := range m.orderedPart(part) {
			visit(m.table.Entry(xunsafe.MapSlot(r.packed)))
		}
	case m.table != nil:
		for slot := range m.table.Slots(m.header, part) {
			visit(m.table.Entry(slot))
		}
	default:
		m.eachByReflection(visit)
	}
}

func (m sourceMap) eachByReflection(visit func(key, elem unsafe.Pointer)) {
	key, elem := reflect.New(m.key.typ), reflect.New(m.elem.typ)
	for entries := m.mapAt(m.header).MapRange(); entries.Next(); {
		key.Elem().SetIterKey(entries)
		elem.Elem().SetIterValue(entries)
		visit(key.UnsafePointer(), elem.UnsafePointer())
	}
}
