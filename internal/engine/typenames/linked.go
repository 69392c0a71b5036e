package typenames

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A program is the types that the linker has listed.
type program struct {
	byName     map[string][]reflect.Type // without the import path; structs and arrays with no name are under ""
	interfaces []reflect.Type
	code       uint64 // a hash of where the methods lie, which tells executables apart
}

var linked = sync.OnceValue(func() *program {
	p := &program{byName: map[string][]reflect.Type{}}
	for t := range xunsafe.LinkedTypes() {
		if t.Kind() == reflect.Struct || t.Kind() == reflect.Array {
			p.byName[""] = append(p.byName[""], t)
		}
		if t.Kind() != reflect.Pointer || t.Elem().PkgPath() == "" {
			continue
		}
		if t = t.Elem(); t.Kind() == reflect.Interface {
			p.interfaces = append(p.interfaces, t)
		}
		if name := t.Name(); !strings.Contains(name, "go.shape.") && !slices.Contains(p.byName[name], t) { // a shape stands in for many types
			p.byName[name] = append(p.byName[name], t)
		}
		for _, m := range xunsafe.MethodsOf(t) {
			p.code = (p.code ^ uint64(uint32(m.Code))) * 0x100000001b3 // as in FNV-1a
		}
	}
	return p
})

// named returns the types that have a name, other than pointers, slices and maps.
func (p *program) named(name string) (found []reflect.Type) {
	short := ""
	if !strings.HasPrefix(name, "struct{") && !strings.HasPrefix(name, "[") {
		beforeArguments, _, _ := strings.Cut(name, "[")
		short = name[strings.LastIndexByte(beforeArguments, '.')+1:]
	}
	for _, t := range p.byName[short] {
		if Of(t) == name {
			found = append(found, t)
		}
	}
	return found
}
