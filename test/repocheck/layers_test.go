package repocheck

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/memyard/memyard"
	root   = "../.."
)

// layers has every public library package. One may import only those of a lower layer.
var layers = map[string]int{
	"":       1,
	"extent": 2,
	"malloc": 3, "jemalloc": 3, "arena": 3, "slotmap": 3, "bytepool": 3, "bytechain": 3,
	"records": 4, "frozen": 4, "offmap": 4, "memprof": 4, "memlimit": 4,
	"intern": 5, "offcache": 5, "memtest": 5,
	"compat/gomem": 6, "compat/arena": 6, "compat/z": 6,
	"adapt/arrowmem": 6, "adapt/grpcmem": 6, "adapt/httpmem": 6,
}

func relative(importPath string) (path string, ours bool) {
	path, ours = strings.CutPrefix(importPath, module)
	return strings.TrimPrefix(path, "/"), ours
}

// libraries returns what each public library package depends on, outside the
// standard library.
func libraries(t *testing.T) map[string][]string {
	found := map[string][]string{}
	for line := range strings.Lines(goTool(t, "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{join .Deps " "}}{{end}}`, "./...")) {
		if fields := strings.Fields(line); len(fields) > 0 && !strings.Contains(fields[0], "/internal/") && !strings.HasPrefix(fields[0], module+"/test/") {
			found[fields[0]] = slices.DeleteFunc(fields[1:], func(dep string) bool {
				host, _, _ := strings.Cut(dep, "/")
				return !strings.Contains(host, ".")
			})
		}
	}
	return found
}

func TestLayers(t *testing.T) {
	for importPath, deps := range libraries(t) {
		name, _ := relative(importPath)
		if layers[name] == 0 {
			t.Errorf("%s has no layer", importPath)
		}
		for _, dep := range deps {
			path, ours := relative(dep)
			allowed := ours && layers[path] < layers[name] || strings.HasPrefix(dep, "golang.org/x/sys/") ||
				name == "memprof" && dep == "github.com/google/pprof/profile"
			if !allowed {
				t.Errorf("%s depends on %s", importPath, dep)
			}
		}
	}
}

// groups has the folders under internal. One may import only itself and those before it.
var groups = []string{"sys", "owner", "check", "engine", "testkit"}

// groupOf returns the place in groups of the folder that path lies in, or -1.
func groupOf(path string) int {
	rest, internal := strings.CutPrefix(path, "internal/")
	if !internal {
		return -1
	}
	folder, _, _ := strings.Cut(rest, "/")
	return slices.Index(groups, folder)
}

// whyForbidden says which rule one package of this module breaks by importing
// another, or returns "".
func whyForbidden(from, to string) string {
	isProgram := strings.HasPrefix(from, "cmd/") || strings.HasPrefix(from, "test/")
	switch fromGroup, toGroup := groupOf(from), groupOf(to); {
	case strings.HasPrefix(from, "examples/") && strings.Contains(to, "internal/"):
		return "a user could not copy the example out"
	case fromGroup >= 0 && toGroup > fromGroup:
		return "its group comes later"
	case fromGroup >= 0 && toGroup < 0 && to != "" && to != "extent":
		return "what lies under internal may import no public package but the root and extent"
	case fromGroup < 0 && !isProgram && toGroup == slices.Index(groups, "testkit"):
		return "no library may import test helpers"
	}
	return ""
}

func TestInternalGroups(t *testing.T) {
	for line := range strings.Lines(goTool(t, "list", "-tags=jemalloc,invariants", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		fields := strings.Fields(line)
		from, _ := relative(fields[0])
		if strings.HasPrefix(from, "internal/") && groupOf(from) < 0 {
			t.Errorf("%s is in no group", from)
		}
		for _, importPath := range fields[1:] {
			if to, ours := relative(importPath); ours && whyForbidden(from, to) != "" {
				t.Errorf("%s imports %s: %s", from, to, whyForbidden(from, to))
			}
		}
	}
}

func TestImportingDoesNothing(t *testing.T) {
	var imports strings.Builder
	for importPath := range libraries(t) {
		fmt.Fprintf(&imports, "import _ %q\n", importPath)
	}
	const program = "./test/repocheck/testdata/imports"
	withImports := overlay(t, map[string]string{program + "/imports.go": "package main\n" + imports.String()})
	const want = "goroutines 1, mapped 0, allocators 0, flags 0, routes 0\n"
	if got := goTool(t, "run", withImports, program); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
