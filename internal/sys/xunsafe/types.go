package xunsafe

import (
	"fmt"
	"reflect"
)

// DescribePointer says where T holds a Go pointer, as in "main.user.Tags[0] is
// a string". It returns "" if T holds none.
func DescribePointer[T any]() string {
	t := reflect.TypeFor[T]()
	path, leaf := findPointer(t)
	switch leaf {
	case nil:
		return ""
	case t:
		return fmt.Sprintf("%v is a %v", t, t.Kind())
	default:
		return fmt.Sprintf("%v%s is a %v", t, path, leaf)
	}
}

// findPointer returns the first part of t that holds a pointer, or nil.
func findPointer(t reflect.Type) (path string, leaf reflect.Type) {
	switch t.Kind() {
	case reflect.Array:
		if t.Len() > 0 {
			path, leaf = findPointer(t.Elem())
		}
		return "[0]" + path, leaf
	case reflect.Struct:
		for field := range t.Fields() {
			if path, leaf = findPointer(field.Type); leaf != nil {
				return "." + field.Name + path, leaf
			}
		}
		return "", nil
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.Map, reflect.Pointer,
		reflect.Slice, reflect.String, reflect.UnsafePointer:
		return "", t
	default:
		return "", nil
	}
}
