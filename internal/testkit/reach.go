package testkit

import (
	"reflect"
	"slices"
	"unsafe"
)

// PointsInto reports whether a pointer or slice that can be reached from root points
// into memory, which need not be mapped any more. Like the collector, it looks at
// the whole capacity of each slice. It does not look into closures, channels or
// unsafe pointers, and nothing may change what it walks.
func PointsInto(root any, memory ...AddressRange) bool {
	w := walker{memory: memory, seen: map[visit]bool{}}
	return w.finds(reflect.ValueOf(root))
}

// An AddressRange is where some memory lies, without a pointer to it.
type AddressRange struct{ start, size uintptr }

// RangeOf returns the addresses of b[:cap(b)].
func RangeOf(b []byte) AddressRange {
	return AddressRange{uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(cap(b))}
}

type visit struct {
	address uintptr
	of      reflect.Type
}

type walker struct {
	memory []AddressRange
	seen   map[visit]bool
}

func (w *walker) finds(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Slice:
		at := visit{v.Pointer(), v.Type()}
		if slices.ContainsFunc(w.memory, func(r AddressRange) bool { return at.address-r.start < r.size }) {
			return true
		}
		if v.IsNil() || w.seen[at] {
			return false
		}
		if w.seen[at] = true; v.Kind() == reflect.Pointer {
			return w.finds(v.Elem())
		}
		return w.findsInElements(v.Slice(0, v.Cap()))
	case reflect.Array:
		return w.findsInElements(v)
	case reflect.Interface:
		return w.finds(v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			if w.finds(field) {
				return true
			}
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			if w.finds(entry.Key()) || w.finds(entry.Value()) {
				return true
			}
		}
	default:
	}
	return false
}

func (w *walker) findsInElements(v reflect.Value) bool {
	if v.Type().Elem().Kind() <= reflect.Complex128 {
		return false
	}
	for i := range v.Len() {
		if w.finds(v.Index(i)) {
			return true
		}
	}
	return false
}
