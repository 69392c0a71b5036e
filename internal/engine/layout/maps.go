package layout

import (
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// These methods are for the role OfMap. A map is given by the address of its header.

// MapAt returns a map as package reflect knows it.
func (l *Layout) MapAt(header unsafe.Pointer) reflect.Value {
	boxed := xunsafe.Interface{Type: xunsafe.Pointer(xunsafe.TypeIDOf(l.Type)), Data: header}
	return reflect.ValueOf(*(*any)(unsafe.Pointer(&boxed))) // an interface holds a map as its data word
}

// MapLen returns the length of a map.
func (l *Layout) MapLen(header unsafe.Pointer) int {
	if l.Table != nil {
		return xunsafe.MapLen(header)
	}
	return l.MapAt(header).Len()
}

// MapBytes returns about how much a map of so many entries takes.
func (l *Layout) MapBytes(entries int) uint64 {
	if l.Table != nil {
		return l.Table.Size(entries)
	}
	return 48 + max(uint64(entries)*3/2, xunsafe.GroupSlots)*uint64(1+l.Key.Size+l.Elem.Size)
}

// EachEntry visits the entries of a map. The addresses last until visit returns.
func (l *Layout) EachEntry(header unsafe.Pointer, visit func(key, elem unsafe.Pointer)) {
	if l.Table == nil {
		l.eachByReflection(header, visit)
		return
	}
	for part := range xunsafe.MapParts(header) {
		for slot := range l.Table.Slots(header, part) {
			visit(l.Table.Entry(slot))
		}
	}
}

func (l *Layout) eachByReflection(header unsafe.Pointer, visit func(key, elem unsafe.Pointer)) {
	key, elem := reflect.New(l.Key.Type), reflect.New(l.Elem.Type)
	for entries := l.MapAt(header).MapRange(); entries.Next(); {
		key.Elem().SetIterKey(entries)
		elem.Elem().SetIterValue(entries)
		visit(key.UnsafePointer(), elem.UnsafePointer())
	}
}
