package layout

import (
	"reflect"
	"runtime/debug"
	"testing"
	"time"

	"github.com/memyard/memyard/internal/testkit/randtype"
)

func TestPrivateTypesAreThoseOfTheStandardLibrary(t *testing.T) {
	if isPrivate(reflect.TypeFor[randtype.List]()) || !isPrivate(reflect.TypeFor[time.Location]()) {
		t.Error("isPrivate is wrong")
	}
	for path, want := range map[string]bool{"": false, "main": false, "shop/cart": false, "index": false, "index/posting": false, "net/http": true} {
		if got := isStandardPackage(path, []string{"", "index", "ne"}); got != want {
			t.Errorf("got %v for %q", got, path)
		}
	}
}

func TestForeignTypes(t *testing.T) {
	if isForeign(reflect.TypeFor[randtype.List]()) || isForeign(reflect.TypeFor[struct{ A int }]()) || !isForeign(reflect.TypeFor[time.Time]()) {
		t.Error("a type is not placed in its module")
	}
}

func TestATypeIsAsForeignInAProgramAsInItsTests(t *testing.T) {
	defer func(was func() modulePaths) { modules = was }(modules)
	own := debug.Module{Path: "github.com/memyard/memyard", Version: "(devel)"}
	nested := &debug.Module{Path: own.Path + "/internal/testkit", Version: "v1.0.0"}
	for name, info := range map[string]*debug.BuildInfo{
		"a test":                     {Main: own},
		"a program":                  {Main: own, Deps: []*debug.Module{nested}},
		"a program built from files": {Deps: []*debug.Module{&own, nested}},
	} {
		if modules = func() modulePaths { return modulesIn(info) }; isForeign(reflect.TypeFor[randtype.List]()) || !isForeign(reflect.TypeFor[time.Time]()) {
			t.Errorf("in %s, a type is not placed in its module", name)
		}
	}
}

func TestAProgramJoinsThePackagesThatItsTestsJoin(t *testing.T) {
	const main = "github.com/us/shop/server"
	inTest := modulePaths{main, []string{main}}
	inProgram := modulePaths{main, []string{"github.com/them/plane", "github.com/them/plane/envoy", "github.com/us/shop/lib", "census.io", "example.com/a/b", main}}
	for _, c := range []struct {
		a, b                string
		inTests, inPrograms bool
	}{
		{"github.com/them/plane/cache", "github.com/them/plane/envoy/cluster", true, true},
		{"main", "github.com/us/shop/lib/cart", true, true},
		{"example.com/a/b/c", "example.com/a/d", true, true},
		{"census.io/trace", "census.io/stats", false, true},
		{"github.com/them/plane", "github.com/them/planet", false, false},
		{"image", "image/color", false, false},
	} {
		if got := inTest.moduleOf(c.a) == inTest.moduleOf(c.b); got != c.inTests {
			t.Errorf("%s and %s are one module in a test: %v", c.a, c.b, got)
		}
		if got := inProgram.moduleOf(c.a) == inProgram.moduleOf(c.b); got != c.inPrograms {
			t.Errorf("%s and %s are one module in a program: %v", c.a, c.b, got)
		}
	}
}
