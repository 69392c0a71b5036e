package pointers

import (
	"unsafe"

	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offcache"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/records"
)

func bytesOf[T any](p *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }

func castToBytes(h *malloc.Heap, m *offmap.Bytes, c *offcache.Cache, r *records.Buffer, key []byte, u user) []byte {
	m.Set(key, unsafe.Slice((*byte)(unsafe.Pointer(&u)), unsafe.Sizeof(u))) // want `user.tags\[0\] is a string; the collector may free what the copy refers to, so encode`
	c.Set(key, (*[unsafe.Sizeof(u)]byte)(unsafe.Pointer(&u))[:])            // want "user.tags"
	r.Append(bytesOf(&u))                                                   // want "user.tags"
	b := h.Alloc(64)
	copy(b[8:], bytesOf(&u)) // want "user.tags"
	return b
}

func castWithoutPointers(m *offmap.Bytes, key []byte, u user, p plain, s string) {
	m.Set(key, bytesOf(&p))
	m.Set(key, bytesOf(&u.id))
	m.Set(key, unsafe.Slice((*byte)(unsafe.Pointer(&u)), unsafe.Sizeof(u.id)))
	m.Set(key, unsafe.Slice(unsafe.StringData(s), len(s)))
	copy(key, bytesOf(&u))
}
