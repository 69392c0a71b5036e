//go:build purego

package xunsafe

import (
	"reflect"
	"sync"
)

var hasPointersByType sync.Map // reflect.Type to bool

// HasPointers reports whether the collector must scan a T.
func HasPointers[T any]() bool {
	t := reflect.TypeFor[T]()
	if known, ok := hasPointersByType.Load(t); ok {
		return known == true
	}
	_, leaf := findPointer(t)
	hasPointersByType.Store(t, leaf != nil)
	return leaf != nil
}
