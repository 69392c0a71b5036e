package codec

import (
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/shape"
)

// Two times are == only if they point to the very same Location and have the same
// monotonic reading. An encoding keeps neither, so keys of a map that differed can decode
// as equal. The later one then gets a Location of its own, and no entry is lost.

var locationType = reflect.TypeFor[*time.Location]()

// hasZones also counts an interface, which may hold a time.
func hasZones(key reflect.Type) bool {
	return slices.ContainsFunc(shape.Of(key), func(part shape.Part) bool {
		t := part.Type
		return t.Kind() == reflect.Pointer && t.ConvertibleTo(locationType) || t.Kind() == reflect.Interface ||
			t.Kind() == reflect.Array && hasZones(t.Elem())
	})
}

// SeparateZones makes an addressable key unequal to all others, by giving it a copy of a
// Location that it holds. It reports whether there was one.
func SeparateZones(key reflect.Value) bool {
	// This view of an unexported field can be set.
	switch key = reflect.NewAt(key.Type(), unsafe.Pointer(key.UnsafeAddr())).Elem(); key.Kind() {
	case reflect.Pointer:
		if key.IsNil() || !key.CanConvert(locationType) {
			return false
		}
		zone := (**time.Location)(unsafe.Pointer(key.UnsafeAddr()))
		_ = (*zone).String() // this fills in time.Local
		*zone = new(**zone)
		return true
	case reflect.Interface:
		if key.IsNil() {
			return false
		}
		inner := reflect.New(key.Elem().Type()).Elem()
		inner.Set(key.Elem())
		defer key.Set(inner)
		return SeparateZones(inner)
	case reflect.Struct:
		for _, field := range key.Fields() {
			if SeparateZones(field) {
				return true
			}
		}
	case reflect.Array:
		for i := range key.Len() {
			if SeparateZones(key.Index(i)) {
				return true
			}
		}
	}
	return false
}
