package typenames

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// linked has the types that the linker has listed, by their names without the import path. Structs
// and arrays with no name are under "".
var linked = sync.OnceValue(func() map[string][]reflect.Type {
	byName := map[string][]reflect.Type{}
	for t := range xunsafe.LinkedTypes() {
		if t.Kind() == reflect.Struct || t.Kind() == reflect.Array {
			byName[""] = append(byName[""], t)
		}
		if t.Kind() != reflect.Pointer || t.Elem().PkgPath() == "" {
			continue
		}
		t = t.Elem()
		if name := t.Name(); !strings.Contains(name, "go.shape.") && !slices.Contains(byName[name], t) { // a shape stands in for many types
			byName[name] = append(byName[name], t)
		}
	}
	return byName
})

// linkedTypes returns the types that have a name, other than pointers, slices and maps.
func linkedTypes(name string) (found []reflect.Type) {
	short := ""
	if !strings.HasPrefix(name, "struct{") && !strings.HasPrefix(name, "[") {
		beforeArguments, _, _ := strings.Cut(name, "[")
		short = name[strings.LastIndexByte(beforeArguments, '.')+1:]
	}
	for _, t := range linked()[short] {
		if Of(t) == name {
			found = append(found, t)
		}
	}
	return found
}
