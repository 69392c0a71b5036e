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

// ModuleOf returns the path that stands for a package's module. Modules that lie in one
// repository, or inside each other, count as one, and so does each package of the standard library.
func ModuleOf(path string) string { return modules().moduleOf(path) }

// moduleOf goes by the import path first, since a test binary may not know its dependencies.
// Knowing them can only join packages, so a program takes every type that its tests take.
func (m modulePaths) moduleOf(path string) string {
	if path = strings.TrimSuffix(path, "_test"); path == "main" || path == "command-line-arguments" {
		path = cmp.Or(m.main, "main")
	}
	if isStandardPackage(path, m.all) {
		return path
	}
	// Most repositories are a host and a name, with an owner in between on these hosts.
	elements, length := strings.Split(path, "/"), 2
	if slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "golang.org"}, elements[0]) {
		length++
	}
	path = strings.Join(elements[:min(length, len(elements))], "/")
	for _, module := range m.all {
		if liesIn(path, module) {
			path = module
		}
	}
	return path
}

// isForeign reports whether t was declared outside the program's main module. Its user
// then cannot be expected to know what its methods write. It goes by the import path alone,
// since a test binary may not know that another module lies inside the main one.
func isForeign(t reflect.Type) bool {
	path := cmp.Or(t.PkgPath(), fieldsPackage(t))
	if path == "" || path == "main" || path == "command-line-arguments" {
		return false
	}
	return !liesIn(strings.TrimSuffix(path, "_test"), modules().main)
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

var modules = sync.OnceValue(func() modulePaths {
	if info, ok := debug.ReadBuildInfo(); ok {
		return modulesIn(info)
	}
	return modulePaths{}
})

func modulesIn(info *debug.BuildInfo) modulePaths {
	m := modulePaths{main: info.Main.Path}
	var unversioned []string
	for _, module := range append(info.Deps, &info.Main) {
		if m.all = append(m.all, module.Path); module.Version == "(devel)" {
			unversioned = append(unversioned, module.Path)
		}
	}
	if m.main == "" && len(unversioned) == 1 { // "go build main.go" lists the main module as a dependency
		m.main = unversioned[0]
	}
	return m
}
