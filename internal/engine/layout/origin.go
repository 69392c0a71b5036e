package layout

import (
	"cmp"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// standardRoots lists the first elements of the standard library's import paths.
// The lack of a dot would not do, since a user's module may be named "shop".
var standardRoots = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug embed encoding
	errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path plugin reflect regexp
	runtime simd slices sort strconv strings structs sync syscall testing text time unicode unique unsafe uuid vendor weak`)

// HasStandardRoot reports whether a path starts like one of the standard library's.
func HasStandardRoot(path string) bool {
	root, _, _ := strings.Cut(path, "/")
	return slices.Contains(standardRoots, root)
}

// isPrivate reports whether t is a struct with fields that are private to the standard
// library. A later Go may change those, so no file should hold them.
func isPrivate(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for field := range t.Fields() {
		if field.Name != "_" && inStandardLibrary(field.PkgPath) {
			return true
		}
	}
	return false
}

func inStandardLibrary(path string) bool { return isStandardPackage(path, modules().all) }

func isStandardPackage(path string, modules []string) bool {
	return HasStandardRoot(path) &&
		!slices.ContainsFunc(modules, func(module string) bool { return liesIn(path, module) })
}

func liesIn(path, module string) bool { return strings.HasPrefix(path+"/", module+"/") }

// ModuleOf returns the module of a package. Each package of the standard library counts as one.
func ModuleOf(path string) (module string) {
	path, m := strings.TrimSuffix(path, "_test"), modules()
	if path == "main" || path == "command-line-arguments" {
		return cmp.Or(m.main, "main")
	}
	for _, known := range m.all {
		if len(known) > len(module) && liesIn(path, known) {
			module = known
		}
	}
	if module != "" || inStandardLibrary(path) {
		return cmp.Or(module, path)
	}
	// A test does not know its dependencies, nor does a program that the go command did not
	// build. Most modules are a host and a name, with an owner in between on these hosts.
	elements, length := strings.Split(path, "/"), 2
	if slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "golang.org"}, elements[0]) {
		length++
	}
	return strings.Join(elements[:min(length, len(elements))], "/")
}

// isForeign reports whether t was declared outside the program's main module. Its user
// then cannot be expected to know what its methods write.
func isForeign(t reflect.Type) bool {
	path := cmp.Or(t.PkgPath(), fieldsPackage(t))
	if path == "" || path == "main" || path == "command-line-arguments" {
		return false
	}
	path, m := strings.TrimSuffix(path, "_test"), modules()
	return !liesIn(path, m.main) ||
		slices.ContainsFunc(m.all, func(module string) bool { return len(module) > len(m.main) && liesIn(path, module) })
}

// fieldsPackage returns the package that declared the unexported fields of a struct.
// Unlike t.PkgPath, it sees through "type Counter atomic.Int64".
func fieldsPackage(t reflect.Type) string {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.PkgPath != "" {
				return field.PkgPath
			}
		}
	}
	return ""
}

// modulePaths are the program's modules, one of which may be named "index" or "text".
type modulePaths struct {
	main string
	all  []string
}

var modules = sync.OnceValue(func() (m modulePaths) {
	if info, ok := debug.ReadBuildInfo(); ok {
		m.main = info.Main.Path
		for _, module := range append(info.Deps, &info.Main) {
			m.all = append(m.all, module.Path)
		}
	}
	return m
})
