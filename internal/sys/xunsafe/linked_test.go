//go:build !purego && !wasm

package xunsafe

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"testing"
)

type (
	talker interface {
		String() string
		neverCalled()
	}
	aStruct   struct{ a, b int }
	anArray   [2]int
	aSlice    []int
	aNumber   int
	aChannel  chan int
	aFunction func(int)
	aMap      map[int]int
)

func (aStruct) String() string   { return "" }
func (anArray) String() string   { return "" }
func (aSlice) String() string    { return "" }
func (aNumber) String() string   { return "" }
func (aChannel) String() string  { return "" }
func (aFunction) String() string { return "" }
func (aMap) String() string      { return "" }
func (aStruct) neverCalled()     {}
func (anArray) neverCalled()     {}
func (aSlice) neverCalled()      {}
func (aNumber) neverCalled()     {}
func (aChannel) neverCalled()    {}
func (aFunction) neverCalled()   {}
func (aMap) neverCalled()        {}

func TestLinkedTypesAndTheirMethods(t *testing.T) {
	linked := slices.Collect(LinkedTypes())
	for _, v := range []talker{aStruct{1, 2}, anArray{}, aSlice{}, aNumber(0), aChannel(nil), aFunction(nil), aMap{}, struct{ aNumber }{}} {
		if !slices.Contains(linked, reflect.PointerTo(reflect.TypeOf(v))) || fmt.Sprint(v) != "" {
			t.Errorf("%T is not listed", v)
		}
		for _, typ := range []reflect.Type{reflect.TypeOf(v), reflect.PointerTo(reflect.TypeOf(v))} {
			if got := MethodsOf(typ); !slices.Equal(got, []Method{{"String", typ.Kind() != reflect.Map}, {"neverCalled", false}}) {
				t.Errorf("%v has the methods %v", typ, got)
			}
		}
	}
	for _, typ := range linked {
		if len(MethodsOf(typ)) < typ.NumMethod() {
			t.Errorf("%v has %d exported methods, and %d in all", typ, typ.NumMethod(), len(MethodsOf(typ)))
		}
	}
}

func TestEveryInterfaceIsFound(t *testing.T) {
	found := LinkedInterfaces()
	want := []reflect.Type{reflect.TypeFor[talker](), reflect.TypeFor[interface{ withNoName() }]()}
	for typ := range LinkedTypes() {
		if typ.Kind() == reflect.Pointer && typ.Elem().Kind() == reflect.Interface && typ.Elem().NumMethod() > 0 {
			want = append(want, typ.Elem())
		}
	}
	for _, typ := range want {
		if !slices.Contains(found, typ) {
			t.Errorf("%v is missing", typ)
		}
	}
	if got := MethodsOf(want[0]); !slices.Equal(got, []Method{{Name: "String"}, {Name: "neverCalled"}}) {
		t.Errorf("%v has the methods %v", want[0], got)
	}
}

func TestConstantsHaveEveryString(t *testing.T) {
	if !bytes.Contains(Constants(), fmt.Append(nil, "a constant of this test")) {
		t.Error("a string is missing")
	}
}
