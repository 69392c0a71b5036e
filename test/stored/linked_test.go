//go:build !purego

package stored

import (
	"errors"
	"go/ast"
	"image"
	"image/color"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/test/stored/testdata/shapes"
)

func TestAProgramThatOnlyLoads(t *testing.T) {
	needGo(t)
	m := open[shapes.Drawing](t, "map", nil)
	check(m.Set(1, shapes.New(3)))
	files := []string{frozenFile(t, shapes.New(3)), saved(t, m)}
	for tag, want := range map[string]string{"absent": "shapes.square in interfaces", "switches": "lack the methods of", "builds": "area 9"} {
		loader := filepath.Join(t.TempDir(), "loader.exe")
		goTool(t, "build", "-tags", tag, "-o", loader, "./testdata/loader")
		if out, err := exec.CommandContext(t.Context(), loader, files...).CombinedOutput(); err != nil || strings.Count(string(out), want) != len(files) {
			t.Errorf("the program that %s gave %v:\n%s", tag, err, out)
		}
	}
}

// Only the file can tell this program that the methods which it lacks are never called.
func TestALaterBuildLoadsATypeWhoseMethodsNobodyCalls(t *testing.T) {
	needGo(t)
	path := filepath.Join(t.TempDir(), "file")
	for _, flags := range []string{"", "-N"} {
		goTool(t, "run", "-gcflags="+flags, "./testdata/counter", path)
	}
}

func TestOneLineAddsAModuleAndOneErrorListsAll(t *testing.T) {
	testkit.Isolate(t, func() {
		want := []any{image.Point{X: 1}, image.Rect(1, 2, 3, 4), color.Gray{Y: 5}, []*ast.Comment{{Text: "c"}}}
		err := frozen.Save(filepath.Join(t.TempDir(), "file"), want)
		for _, text := range []string{"image, which has image.Point, image.Rectangle;", "image/color, which has color.Gray;", "go/ast, which has []*ast.Comment;"} {
			testkit.WantError(t, err, memyard.ErrInvalidArgument, text)
		}
		frozen.Register[image.Point]()
		frozen.Register[color.Color]()
		frozen.Register[ast.BadExpr]()
		for _, got := range append(copiesOf(t, want), must(frozen.Load[[]any](frozenFile(t, want), frozen.Options{}))) {
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %#v", got)
			}
		}
	})
}

// The file's root has the same structure as ours, but reaches another module.
func TestAFileCannotAskForOtherModules(t *testing.T) {
	type theirs struct {
		At  image.Point
		Any []any
	}
	type ours struct {
		At  struct{ X, Y int }
		Any []any
	}
	v := theirs{Any: []any{image.Rectangle{}, []image.Point{}}}
	_, err := frozen.Load[ours](frozenFile(t, v), frozen.Options{})
	errs := []error{err}
	for _, kind := range kinds {
		from, to := open[theirs](t, kind, nil), open[ours](t, kind, nil)
		check(errors.Join(from.Set(0, theirs{}), from.Set(1, v)))
		if errs = append(errs, to.Restore(saved(t, from))); to.Len() != 0 {
			t.Errorf("the %s has %d entries", kind, to.Len())
		}
	}
	for _, err := range errs {
		if testkit.WantError(t, err, memyard.ErrTypeChanged, "image.Rectangle, []image.Point in interfaces"); errors.Is(err, memyard.ErrBadFile) {
			t.Errorf("a sound file gave %v", err)
		}
	}
}

func TestTypesThatFunctionsDeclare(t *testing.T) {
	one := func() any { type local struct{ A int }; return local{1} }()
	other := func() any { type local struct{ B int }; return local{2} }()
	want := login{Claims: map[string]any{"one": one, "other": other, "unnamed": struct{ c item }{item{3}}}}
	for _, got := range append(copiesOf(t, want), must(frozen.Load[login](frozenFile(t, want), frozen.Options{}))) {
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v", got)
		}
	}
	twin := func() any { type twin struct{ A int }; return twin{} }()
	otherTwin := func() any { type twin struct{ A int }; return twin{} }()
	err := open[login](t, "map", nil).Set(1, login{Claims: map[string]any{"": []any{twin, otherTwin}}})
	testkit.WantError(t, err, memyard.ErrInvalidArgument, "frozen.RegisterName")
}
