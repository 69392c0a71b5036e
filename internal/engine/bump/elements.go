package bump

import (
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// elements makes and clears the chunks of a typed store. Sizes are in bytes, and
// are multiples of the size of one element.
type elements interface {
	make(size int) unsafe.Pointer
	clear(start unsafe.Pointer, size int)
	elementType() reflect.Type
}

// elementsOf serves a store that generic code was the first to ask for.
type elementsOf[T any] struct{}

func (elementsOf[T]) make(size int) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(make([]T, size/sizeOf[T]())))
}

func (elementsOf[T]) clear(start unsafe.Pointer, size int) {
	clear(unsafe.Slice((*T)(start), size/sizeOf[T]()))
}

func (elementsOf[T]) elementType() reflect.Type { return reflect.TypeFor[T]() }

func sizeOf[T any]() int  { return int(unsafe.Sizeof(*new(T))) }
func alignOf[T any]() int { return int(unsafe.Alignof(*new(T))) }

// reflected serves a store that [Arena.Values] was the first to ask for.
type reflected struct {
	unit int
	// view is a slice variable that clear points at the values. Making a
	// reflect.Value for them each time would allocate.
	view reflect.Value
}

func reflectedElements(elem reflect.Type) *reflected {
	return &reflected{int(elem.Size()), reflect.New(reflect.SliceOf(elem)).Elem()}
}

func (r *reflected) make(size int) unsafe.Pointer {
	return reflect.MakeSlice(r.view.Type(), size/r.unit, size/r.unit).UnsafePointer()
}

func (r *reflected) elementType() reflect.Type { return r.view.Type().Elem() }

// clear sets the view through a []byte, since every slice has the same three words.
func (r *reflected) clear(start unsafe.Pointer, size int) {
	header := (*[]byte)(unsafe.Pointer(r.view.UnsafeAddr()))
	*header = unsafe.Slice((*byte)(start), size/r.unit)
	r.view.Clear()
	*header = nil
}

const typeBucketBits = 5

func bucketOf(id uintptr) uint32 { return uint32(id) * 0x9e3779b1 >> (32 - typeBucketBits) }

// find returns the store of the type with that id, or nil.
func (a *Arena) find(id uintptr) *store {
	s := a.typed[bucketOf(id)]
	for s != nil && s.id != id {
		s = s.sameBucket
	}
	return s
}

// findWithRoom returns the store of that type if its chunk is not full, or nil.
//
//go:noinline
func (a *Arena) findWithRoom(id uintptr) *store {
	if s := a.find(id); s != nil && s.off < s.end {
		return s
	}
	return nil
}

// storeFor returns the store in which a T belongs, adding it if need be.
func storeFor[T any](a *Arena) *store {
	if !xunsafe.HasPointers[T]() {
		return &a.raw
	}
	if s := a.find(xunsafe.TypeID[T]()); s != nil {
		return s
	}
	return a.addStore(xunsafe.TypeID[T](), sizeOf[T](), elementsOf[T]{})
}

func (a *Arena) addStore(id uintptr, unit int, e elements) *store {
	bucket := &a.typed[bucketOf(id)]
	*bucket = &store{id: id, sameBucket: *bucket, unit: unit, elements: e}
	return *bucket
}
