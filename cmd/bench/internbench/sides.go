// Package internbench measures package intern on the objects that a Kubernetes controller keeps.
// What needs client-go is behind the tag kubernetes, since it takes long to compile.
package internbench

import (
	"encoding/json"
	"reflect"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/intern"
)

// The sides.
const (
	Plain    = "plain Go"
	Stripped = "managed fields stripped"
	Unique   = "strings through unique"
	Interned = "intern.Table"
	Both     = "intern.Table and stripped"
)

// Sides lists them all.
var Sides = []string{Plain, Stripped, Unique, Interned, Both}

// Transform returns what a side does with each object.
func Transform(side string) func(any) (any, error) {
	table := intern.NewTable(intern.Options{})
	return func(object any) (any, error) {
		if meta := object.(metav1.Object); (side == Stripped || side == Both) && meta.GetManagedFields() != nil {
			meta.SetManagedFields(nil)
		}
		switch side {
		case Unique:
			makeStringsUnique(reflect.ValueOf(object))
		case Interned, Both:
			return table.Transform(object)
		}
		return object, nil
	}
}

// makeStringsUnique works in place.
func makeStringsUnique(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(unique.Make(v.String()).Value())
	case reflect.Pointer:
		if !v.IsNil() {
			makeStringsUnique(v.Elem())
		}
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(withUniqueStrings(v.Elem()))
		}
	case reflect.Slice:
		for i := 0; v.Type().Elem().Kind() != reflect.Uint8 && i < v.Len(); i++ {
			makeStringsUnique(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() { //nolint:modernize // Fields would also describe each field, at this side's cost
			if v.Field(i).CanSet() {
				makeStringsUnique(v.Field(i))
			}
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); { // storing under an equal string replaces the key too
			v.SetMapIndex(withUniqueStrings(entries.Key()), withUniqueStrings(entries.Value()))
		}
	}
}

func withUniqueStrings(v reflect.Value) reflect.Value {
	changed := reflect.New(v.Type()).Elem()
	changed.Set(v)
	makeStringsUnique(changed)
	return changed
}

// A form is how pods travel, and what they are decoded into.
type form struct {
	encode func(*corev1.Pod) ([]byte, error)
	decode func([]byte) any
}

var forms = map[string]form{
	"typed": {(*corev1.Pod).Marshal, func(wire []byte) any {
		pod := new(corev1.Pod)
		measure.Must(pod.Unmarshal(wire))
		return pod
	}},
	"unstructured": {func(pod *corev1.Pod) ([]byte, error) { return json.Marshal(pod) }, func(wire []byte) any {
		object := new(unstructured.Unstructured)
		measure.Must(object.UnmarshalJSON(wire))
		return object
	}},
}
