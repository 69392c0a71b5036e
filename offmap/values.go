package offmap

import (
	"fmt"
	"iter"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Values reads and writes the values of a [Bytes] as a type without Go pointers, so
// that a struct can be kept under a key of any length. Make one with [ValuesOf].
//
// It owns no memory, and its calls are calls of that map, under the same rules. Delete,
// Len and the rest are on the map. A call that meets a value whose length is not the
// size of V panics with [memyard.ErrInvalidArgument].
type Values[V any] struct {
	m *Bytes

	// lent is what the function of Update changes. A value in the map is not aligned,
	// and a local one would escape to the Go heap.
	lent V
}

// ValuesOf returns the values of m as V. It panics with [memyard.ErrHasPointers] if V
// holds a Go pointer.
func ValuesOf[V any](m *Bytes) *Values[V] {
	refusePointers[V]("use Concurrent, or malloc.Ptr and malloc.Slice")
	return &Values[V]{m: m}
}

func (v *Values[V]) bytes() *Bytes {
	if v == nil {
		return nil
	}
	return v.m
}

// Get returns the value of key, and whether there is one.
func (v *Values[V]) Get(key []byte) (value V, ok bool) {
	ok = v.bytes().View(key, func(stored []byte) { load(&value, stored) })
	return value, ok
}

// Set stores value under a copy of key, as [Bytes.Set] does.
func (v *Values[V]) Set(key []byte, value V) error { return v.bytes().Set(key, bytesOf(&value)) }

// Update is [Map.Update] for a key of bytes.
func (v *Values[V]) Update(key []byte, change func(value *V, found bool) (keep bool)) error {
	m := v.bytes()
	if !m.state().begin(updating) {
		return errClosed
	}
	defer m.current.end(updating)
	hash := m.hasher.Bytes(key)
	link, stored := m.store.find(hash, key)
	if link != nil {
		load(&v.lent, stored)
	} else {
		clear(bytesOf(&v.lent))
	}
	keep := change(&v.lent, link != nil)
	if keep && link != nil {
		copyByWords[V](unsafe.Pointer(unsafe.SliceData(stored)), unsafe.Pointer(&v.lent))
		return nil
	}
	return m.finishUpdate(hash, link, stored, key, bytesOf(&v.lent), keep)
}

// All returns the entries under the rules of [Bytes.All]. The keys are views.
func (v *Values[V]) All() iter.Seq2[[]byte, V] {
	return func(yield func(key []byte, value V) bool) {
		for key, stored := range v.bytes().All() {
			var value V
			if load(&value, stored); !yield(key, value) {
				return
			}
		}
	}
}

// bytesOf views a value that holds no pointers as bytes.
func bytesOf[V any](value *V) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// load copies stored to a value that holds no pointers.
func load[V any](value *V, stored []byte) {
	xunsafe.Inline(func() *V {
		if len(stored) != int(unsafe.Sizeof(*value)) {
			panic(wrongSize(reflect.TypeFor[V](), len(stored)))
		}
		copyByWords[V](unsafe.Pointer(value), unsafe.Pointer(unsafe.SliceData(stored)))
		return value
	})
}

func wrongSize(t reflect.Type, size int) error {
	return fmt.Errorf("offmap: %w: a value of %d bytes is not a %v, which takes %d; store every value of the map as that type",
		memyard.ErrInvalidArgument, size, t, t.Size())
}

// copyByWords copies the bytes of a V, which may have just been stored field by field. A
// load that is wider than those stores would wait until they reach the cache, behind every
// earlier cache miss. The size is a constant in each instantiation, so this is a few moves.
func copyByWords[V any](dst, src unsafe.Pointer) {
	const mostWords = 8
	type word = [8]byte // at any alignment
	size := unsafe.Sizeof(*(*V)(nil))
	if size%8 != 0 || size > 8*mostWords {
		copy(unsafe.Slice((*byte)(dst), size), unsafe.Slice((*byte)(src), size))
		return
	}
	for i := uintptr(0); i < size; i += 8 {
		*(*word)(unsafe.Add(dst, i)) = *(*word)(unsafe.Add(src, i))
	}
}
