package typenames

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/layout"
)

// A registry holds what the program has said of its types.
type registry struct {
	mu      sync.Mutex
	types   map[string]reflect.Type
	names   map[reflect.Type]string
	aliases map[string][]reflect.Type // by their names in version 1
	reach   reach

	builders map[reflect.Type][]any // by the saved type
}

var registered = sync.OnceValue(func() *registry {
	r := &registry{types: map[string]reflect.Type{}, names: map[reflect.Type]string{}, aliases: map[string][]reflect.Type{}, reach: newReach()}
	r.builders = map[reflect.Type][]any{}
	for _, basic := range []any{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0),
		float32(0), float64(0), complex64(0), complex128(0), time.Duration(0),
	} {
		r.add(reflect.TypeOf(basic), Of(reflect.TypeOf(basic)))
	}
	for t := range layout.StandardTypes() {
		r.add(t, Of(t))
	}
	r.add(reflect.TypeFor[any](), "any")
	r.add(reflect.TypeFor[error](), "error")
	// These names are spelled out because a later Go may make the types aliases.
	r.add(reflect.TypeFor[json.Number](), "encoding/json.Number")
	r.add(reflect.TypeFor[json.RawMessage](), "encoding/json.RawMessage")
	return r
})

func (r *registry) add(t reflect.Type, name string) {
	r.types[name], r.names[t] = t, name
	if old := inVersion1(t); name == Of(t) && old != name && !slices.Contains(r.aliases[old], t) {
		r.aliases[old] = append(r.aliases[old], t)
	}
}

// Register gives a type a name in files, or one more. It also adds the modules that the type
// reaches to every [Scope].
func Register(t reflect.Type, name string) error {
	r := registered()
	r.mu.Lock()
	defer r.mu.Unlock()
	if other := r.types[name]; other != nil && other != t {
		return fmt.Errorf("%w: the name %q belongs to another type, %v; use RegisterName with a new one", memyard.ErrInvalidArgument, name, other)
	}
	r.add(t, name)
	r.reach.add(t)
	return nil
}

// RegisterBuilder keeps some functions, and so makes the linker keep all that they use. The caller
// promises that they put in an interface each type that a file of root's holds in one.
func RegisterBuilder(root reflect.Type, builders ...any) error {
	isNoFunction := func(f any) bool { return reflect.ValueOf(f).Kind() != reflect.Func || reflect.ValueOf(f).IsNil() }
	if len(builders) == 0 || slices.ContainsFunc(builders, isNoFunction) {
		return fmt.Errorf("%w: pass one or more functions that build a %v, none of them nil", memyard.ErrInvalidArgument, root)
	}
	r := registered()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.builders[root] = append(r.builders[root], builders...)
	return nil
}

// InFile returns the name that a file gives t: the last that was registered, or else its own.
func InFile(t reflect.Type) string {
	r := registered()
	r.mu.Lock()
	defer r.mu.Unlock()
	if name, ok := r.names[t]; ok {
		return name
	}
	return Of(t)
}

// IsRegistered reports whether t itself has been given a name.
func IsRegistered(t reflect.Type) bool {
	r := registered()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.names[t] != ""
}

// A reach is all that some types lead to by their stored parts, without a look into interfaces.
type reach struct {
	types   map[reflect.Type]bool
	byName  map[string][]reflect.Type
	modules map[string]bool
}

func newReach() reach {
	return reach{map[reflect.Type]bool{}, map[string][]reflect.Type{}, map[string]bool{}}
}

func (r reach) add(t reflect.Type) {
	if r.types[t] {
		return
	}
	r.types[t], r.byName[Of(t)] = true, append(r.byName[Of(t)], t)
	if t.PkgPath() != "" {
		r.modules[layout.ModuleOf(t.PkgPath())] = true
	}
	for _, part := range layout.StoredParts(t) {
		if layout.Classify(part) != layout.ClassKept {
			r.add(part.Type)
		}
	}
}
