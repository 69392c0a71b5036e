package typenames

import (
	"errors"
	"image"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memyard/memyard"
	ourtime "github.com/memyard/memyard/internal/engine/typenames/testdata/time"
)

type (
	root           struct{ Pair pair[string, []int] }
	pair[K, V any] struct {
		Key   K
		Value V
	}
)

func TestNamesLeadBackToTheirTypes(t *testing.T) {
	s := NewScope(reflect.TypeFor[root]())
	for _, v := range []any{
		0, []any{}, map[string]any{}, []error{}, time.UTC, new(root), root{}.Pair, map[[2]string][]*root{}, map[[1]time.Duration]map[int]pair[string, []int]{},
	} {
		if typ := reflect.TypeOf(v); !slices.Equal(s.Find(Of(typ)), []reflect.Type{typ}) {
			t.Errorf("%s leads to %v", Of(typ), s.Find(Of(typ)))
		}
	}
}

func TestNamesThatLeadNowhere(t *testing.T) {
	s := NewScope(reflect.TypeFor[root]())
	for _, name := range []string{
		"", "any", "error", "*", "[", "[]", "map[", "map[]int", "map[[]int]int", "map[int", "[-1]int", "[x]int", ".", "x[", "struct{", "chan int",
		"[999999937]sync.Mutex", "[9][0]int", strings.Repeat("*", 100) + "int", Of(reflect.TypeFor[image.Point]()), Of(reflect.TypeFor[[]struct{ P image.Point }]()),
	} {
		if found := s.Find(name); len(found) > 0 {
			t.Errorf("%q leads to %v", name, found)
		}
	}
}

func TestABuilderMustBeAFunction(t *testing.T) {
	for _, builders := range [][]any{nil, {nil}, {root{}}, {NewScope, (func())(nil)}} {
		if err := RegisterBuilder(reflect.TypeFor[root](), builders...); !errors.Is(err, memyard.ErrInvalidArgument) {
			t.Errorf("%v gave %v", builders, err)
		}
	}
}

func TestANameOfVersion1LeadsToTheRegisteredType(t *testing.T) {
	s := NewScope(reflect.TypeFor[root]())
	for ours, standard := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[map[string]ourtime.Duration](): reflect.TypeFor[map[string]time.Duration](),
		reflect.TypeFor[[][2]ourtime.Duration]():       reflect.TypeFor[[][2]time.Duration](),
	} {
		if err := Register(ours, Of(ours)); err != nil {
			t.Fatal(err)
		}
		name := Of(standard)
		if old, now := s.InVersion1().Find(name), s.Find(name); !slices.Equal(old, []reflect.Type{ours}) || !slices.Equal(now, []reflect.Type{standard}) {
			t.Errorf("%s leads to %v in version 1, and to %v now", name, old, now)
		}
	}
}
