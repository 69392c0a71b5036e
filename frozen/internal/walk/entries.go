package walk

import (
	"reflect"
	"unsafe"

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
		g.eachAndStoreBack(l, header, visit)
	case l.Table != nil && l.IsFollowed && xunsafe.MapLen(header) >= LargeMap && g.rules == nil:
		g.eachInOrder(l, header, visit)
	case l.Table == nil:
		g.eachByReflection(l, header, visit)
	default:
		l.EachEntry(header, visit)
	}
}

// An entry is a copy of one of a map's.
type entry struct{ key, elem unsafe.Pointer }

// eachByReflection gives an element with a sync.Map an address of its own, which is the same in both
// walks, since they know a sync.Map by that. Reflection shows all elements in one place.
func (g *Graph) eachByReflection(l *layout.Layout, header unsafe.Pointer, visit func(key, elem unsafe.Pointer)) {
	if !l.Elem.HasSyncMap {
		l.EachEntry(header, visit)
		return
	}
	entries, ok := g.entries[header]
	if !ok {
		l.EachEntry(header, func(key, elem unsafe.Pointer) {
			entries = append(entries, entry{cloneAt(l.Key.Type, key), cloneAt(l.Elem.Type, elem)})
		})
		if g.entries == nil {
			g.entries = map[unsafe.Pointer][]entry{}
		}
		g.entries[header] = entries
	}
	for _, e := range entries {
		visit(e.key, e.elem)
	}
}

// cloneAt returns a shallow copy on the heap of the t at p.
func cloneAt(t reflect.Type, p unsafe.Pointer) unsafe.Pointer {
	clone := reflect.New(t)
	clone.Elem().Set(reflect.NewAt(t, p).Elem())
	return clone.UnsafePointer()
}

// eachAndStoreBack is for a visit that changes the elements, of which reflection shows only copies.
func (g *Graph) eachAndStoreBack(l *layout.Layout, header unsafe.Pointer, visit func(key, elem unsafe.Pointer)) {
	g.eachByReflection(l, header, func(key, elem unsafe.Pointer) {
		visit(key, elem)
		if m, k := l.MapAt(header), reflect.NewAt(l.Key.Type, key).Elem(); m.MapIndex(k).IsValid() {
			m.SetMapIndex(k, reflect.NewAt(l.Elem.Type, elem).Elem())
		}
	})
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
