package file

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/memyard/memyard"
)

// Register gives a type a name in files, or one more.
func Register(t reflect.Type, name string) error {
	r := registered()
	r.mu.Lock()
	defer r.mu.Unlock()
	if other := r.types[name]; other != nil && other != t {
		return fmt.Errorf("%w: the name %q belongs to another type, %v; use RegisterName with a new one", memyard.ErrInvalidArgument, name, other)
	}
	r.add(t, name)
	return nil
}

// NameOf returns the name that a type has in files unless it is given another.
func NameOf(t reflect.Type) string {
	switch {
	case t.Name() != "" && t.PkgPath() != "":
		return t.PkgPath() + "." + t.Name()
	case t.Name() == "" && t.Kind() == reflect.Pointer:
		return "*" + NameOf(t.Elem())
	case t.Name() == "" && t.Kind() == reflect.Slice:
		return "[]" + NameOf(t.Elem())
	}
	return t.String()
}

type typeNames struct {
	mu    sync.Mutex
	types map[string]reflect.Type
	names map[reflect.Type]string
}

func (r *typeNames) add(t reflect.Type, name string) { r.types[name], r.names[t] = t, name }

func (r *typeNames) typeNamed(name string) reflect.Type {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.types[name]
}

func (r *typeNames) nameOf(t reflect.Type) (name string, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, ok = r.names[t]
	return name, ok
}

var registered = sync.OnceValue(func() *typeNames {
	r := &typeNames{types: map[string]reflect.Type{}, names: map[reflect.Type]string{}}
	for _, basic := range []any{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0),
		float32(0), float64(0), complex64(0), complex128(0),
	} {
		t := reflect.TypeOf(basic)
		r.add(t, t.Kind().String())
		r.add(reflect.SliceOf(t), "[]"+t.Kind().String())
	}
	// These names are spelled out because they are part of the format.
	r.add(reflect.TypeFor[[]any](), "[]any")
	r.add(reflect.TypeFor[map[string]any](), "map[string]any")
	r.add(reflect.TypeFor[map[string]string](), "map[string]string")
	r.add(reflect.TypeFor[json.Number](), "encoding/json.Number")
	r.add(reflect.TypeFor[json.RawMessage](), "encoding/json.RawMessage")
	r.add(reflect.TypeFor[time.Time](), "time.Time")
	r.add(reflect.TypeFor[time.Duration](), "time.Duration")
	return r
})
