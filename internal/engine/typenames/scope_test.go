package typenames

import (
	"image"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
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
