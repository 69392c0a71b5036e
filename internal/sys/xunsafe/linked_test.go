//go:build !purego

package xunsafe

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
)

type (
	talker interface {
		String() string
		neverCalled(int8) int8
	}
	byValue   struct{ a, b int }
	byPointer struct{}
)

func (v byValue) String() string           { return fmt.Sprint(v.a + v.b) }
func (byValue) neverCalled(n int8) int8    { return n }
func (*byPointer) String() string          { return "pointer" }
func (*byPointer) neverCalled(n int8) int8 { return -n }

func TestLinkedTypesAndTheirMethods(t *testing.T) {
	if got := fmt.Sprint([]talker{byValue{1, 2}, new(byPointer)}); got != "[3 pointer]" {
		t.Fatal(got)
	}
	linked, signatures := slices.Collect(LinkedTypes()), SignaturesOf(reflect.TypeFor[talker]())
	for typ, isWrapped := range map[reflect.Type]bool{reflect.TypeFor[byValue](): true, reflect.TypeFor[byPointer](): false} {
		methods := MethodsOf(typ)
		if !slices.Contains(linked, reflect.PointerTo(typ)) || len(methods) != 2 || !slices.Equal(signatures, []Signature{methods[0].Signature, methods[1].Signature}) {
			t.Fatalf("%v is not listed, or has the methods %v and not %v", typ, methods, signatures)
		}
		if !methods[0].IsLinked() || methods[1].IsLinked() || methods[0].IsWrapper(typ) != isWrapped {
			t.Errorf("%v has the methods %v", typ, methods)
		}
	}
	for _, typ := range linked {
		if typ.Kind() == reflect.Pointer && len(MethodsOf(typ.Elem())) < typ.NumMethod() {
			t.Errorf("%v has %d exported methods, and %d in all", typ, typ.NumMethod(), len(MethodsOf(typ.Elem())))
		}
	}
}
