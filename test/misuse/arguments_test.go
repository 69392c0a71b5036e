package misuse

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/memyard/memyard"
)

// plausible returns an argument that would be right for an open owner, with size as
// its number or its length.
func plausible(t reflect.Type, size int) reflect.Value {
	v := reflect.New(t).Elem()
	switch t.Kind() { //nolint:exhaustive // the other kinds stay zero
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(int64(size))
	case reflect.String:
		v.SetString("name") // a file in the working directory, if it is taken for a path
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, size, size))
		v.Index(0).Set(plausible(t.Elem(), 1))
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
	case reflect.Func:
		v.Set(callback(t))
	case reflect.Interface:
		for _, candidate := range []any{context.Background(), strings.NewReader("input"), io.Discard, memyard.GoHeap{}, http.NotFoundHandler()} {
			if reflect.TypeOf(candidate).Implements(t) {
				v.Set(reflect.ValueOf(candidate))
				break
			}
		}
	}
	return v
}

// callback returns a function that reads the bytes that it is given, and gives true
// for its first thousand calls and zero for other results.
func callback(t reflect.Type) reflect.Value {
	calls := 0
	return reflect.MakeFunc(t, func(args []reflect.Value) (results []reflect.Value) {
		calls++
		for _, arg := range args {
			use(arg)
		}
		for out := range t.Outs() {
			result := reflect.New(out).Elem()
			if out.Kind() == reflect.Bool {
				result.SetBool(calls <= 1000)
			}
			results = append(results, result)
		}
		return results
	})
}

var sink []byte

// use does what a caller would with a result: it reads bytes and runs iterators.
func use(v reflect.Value) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[[]byte]():
		sink = append(sink[:0], v.Bytes()...)
	case t.Kind() == reflect.String:
		sink = append(sink[:0], v.String()...)
	case t.Kind() == reflect.Func && (t.CanSeq() || t.CanSeq2()) && !v.IsNil():
		v.Call([]reflect.Value{callback(t.In(0))})
	}
}
