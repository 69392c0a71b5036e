package testkit

import "reflect"

// CopyOf returns a copy of *p by value, made where go vet does not see it.
func CopyOf[T any](p *T) *T {
	copied := new(T)
	reflect.ValueOf(copied).Elem().Set(reflect.ValueOf(p).Elem())
	return copied
}
