//go:build !purego

package stored

import (
	"errors"
	"fmt"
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

const loaderSource = `package main

import ("fmt"; "reflect"; "github.com/memyard/memyard/frozen"; "github.com/memyard/memyard/test/stored/testdata/shapes")

var _, _, _, kept = fmt.Sprint, reflect.TypeOf, frozen.TypeName[int], any(nil)

func init() { %s }

func use(d shapes.Drawing) any { return fmt.Sprint(%s) }`

// Without the check, each program that lacks a method would end with "unreachable method called".
func TestAnotherProgramLoadsOnlyWhatItCanCall(t *testing.T) {
	needGo(t)
	const keepSquare, keepNote = "kept = shapes.CornersOfSquare", "kept = shapes.IsNote"
	for _, c := range []struct {
		saved           shapes.Drawing
		init, use, want string
	}{
		{shapes.New(3), "", "d.Shapes[0].Area()", "shapes.square in interfaces"},
		{shapes.New(3), keepSquare, "d.Shapes[0].Area()", "method Area of shapes.square"},
		{shapes.NewNote(), keepNote, "d.Note", "method String of shapes.color"},
		{shapes.NewLabel(), keepNote, "d.Note.(interface{ Shout() string }).Shout()", "method Shout of shapes.label"},
		{shapes.NewLabel(), keepNote, `reflect.ValueOf(d.Note).MethodByName("Shout").Call(nil)`, "method Shout of shapes.label"},
		{shapes.NewLabel(), keepNote, "reflect.ValueOf(d.Note).Method(0).Call(nil)", "method Shout of shapes.label"},
		{shapes.NewLabel(), keepNote, "d.Note", "got {hi}"},
		{shapes.New(3), "kept = shapes.New", "d.Shapes[0].Area(), d.Shapes[0].Corners()", "got 9 4"},
		{shapes.New(3), "frozen.RegisterBuilder[shapes.Drawing](shapes.New)", "d.Shapes[0].Area()", "got 9"},
	} {
		m := open[shapes.Drawing](t, "map", nil)
		check(m.Set(1, c.saved))
		overlay := overlayWith(t, "testdata/loader/use.go", fmt.Sprintf(loaderSource, c.init, c.use))
		if out := goTool(t, "run", "-overlay", overlay, "./testdata/loader", frozenFile(t, c.saved), saved(t, m)); strings.Count(out, c.want) != 2 {
			t.Errorf("the program with %q and %q gave:\n%s", c.init, c.use, out)
		}
	}
}

// Only the file can tell this program that the methods which it lacks are never called.
func TestOnlyTheSameExecutableLoadsATypeWhoseMethodsNobodyCalls(t *testing.T) {
	needGo(t)
	path, counter := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "counter.exe")
	run := func() string {
		out, _ := exec.CommandContext(t.Context(), counter, path).CombinedOutput()
		return string(out)
	}
	goTool(t, "build", "-o", counter, "./testdata/counter")
	if out := run() + run(); out != "" {
		t.Errorf("the same executable gave: %s", out)
	}
	goTool(t, "build", "-gcflags=-N", "-o", counter, "./testdata/counter")
	if out := run(); !strings.Contains(out, "frozen.RegisterBuilder[shapes.Drawing](f)") {
		t.Errorf("another build gave: %s", out)
	}
}

func TestANewBuildLoadsATypeOfWhichItHasTheSameMethods(t *testing.T) {
	needGo(t)
	path := filepath.Join(t.TempDir(), "file")
	for _, c := range []struct{ init, want string }{
		{"println(shapes.New(1).Shapes[0].Corners(), one.Corners())", ""},
		{"println(shapes.New(2).Shapes[0].Corners(), one.Corners(), `a change`)", ""},
		{"println(one.Corners(), one.Area())", ""}, // which lacks no method
		{"println(one.Corners())", "frozen.RegisterBuilder"},
	} {
		source := `package main; import "github.com/memyard/memyard/test/stored/testdata/shapes"
			var one = shapes.New(1).Shapes[0]
			func init() { ` + c.init + ` }`
		run := exec.CommandContext(t.Context(), "go", "run", "-overlay", overlayWith(t, "testdata/counter/more.go", source), "./testdata/counter", path)
		if out, err := run.CombinedOutput(); (err == nil) != (c.want == "") || !strings.Contains(string(out), c.want) {
			t.Errorf("the build with %s gave %v: %s", c.init, err, out)
		}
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
