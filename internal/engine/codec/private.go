package codec

import (
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// standardRoots lists the first elements of the standard library's import paths.
// The lack of a dot would not do, since a user's module may be named "shop".
const standardRoots = "archive bufio bytes compress container context crypto database debug embed encoding " +
	"errors expvar flag fmt go hash html image index internal io iter log math mime net os plugin " +
	"reflect regexp runtime sort strconv strings sync syscall testing text time unicode unique uuid vendor weak"

// IsPrivate reports whether t is a struct with fields that are private to the standard
// library. A later Go may change those, so no file should hold them.
func IsPrivate(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for field := range t.Fields() {
		if field.Name != "_" && InStandardLibrary(field.PkgPath) {
			return true
		}
	}
	return false
}

// InStandardLibrary reports whether an import path is one of the standard library's.
func InStandardLibrary(path string) bool { return isStandardPackage(path, modulePaths()) }

func isStandardPackage(path string, modules []string) bool {
	root, _, _ := strings.Cut(path, "/")
	return root != "" && slices.Contains(strings.Fields(standardRoots), root) &&
		!slices.ContainsFunc(modules, func(module string) bool { return strings.HasPrefix(path+"/", module+"/") })
}

// modulePaths lists the program's modules, one of which may be named "index" or "text".
var modulePaths = sync.OnceValue(func() (paths []string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			paths = append(paths, module.Path)
		}
	}
	return paths
})
