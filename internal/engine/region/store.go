package region

import (
	"unsafe"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A store is a list of chunks: those in use, ending with current, and then the
// spare ones.
type store struct {
	base       unsafe.Pointer // of the current chunk
	off, end   int            // its bytes from off to end are free
	id         uintptr        // of the element type
	sameBucket *store

	first, current *chunk
	behind         int      // total size of the chunks before current
	elements       elements // nil in the raw store

	_ [48]byte // keeps the cursors of two regions out of one cache line
}

type chunk struct {
	base unsafe.Pointer
	size int
	used int // where the cursor was when it left
	next *chunk

	elements elements // of its store
}

// A position is where a store's cursor stands. The zero value is before the
// first chunk.
type position struct {
	chunk       *chunk
	off, behind int
}

func (s *store) used() int { return s.behind + s.off }

func (s *store) moveTo(p position) {
	s.off, s.behind = p.off, p.behind
	if p.chunk == s.current {
		return
	}
	s.current, s.base, s.end = p.chunk, nil, 0
	if p.chunk != nil {
		s.base, s.end = p.chunk.base, p.chunk.size
	}
}

// take consumes the size > 0 bytes at start, which are known to be free.
func (s *store) take(start, size int) unsafe.Pointer {
	s.off = start + size
	return unsafe.Add(s.base, start)
}

// after returns the link to the chunk that follows c, or to the first if c is nil.
func (s *store) after(c *chunk) **chunk {
	if c == nil {
		return &s.first
	}
	return &c.next
}

func (s *store) contains(address uintptr) bool {
	for c := s.first; c != *s.after(s.current); c = c.next {
		if address-uintptr(c.base) < uintptr(c.size) {
			return true
		}
	}
	return false
}

// elements is what a typed store needs to know of its type. Sizes are in bytes.
type elements interface {
	size() int
	newChunk(from *account.Supply, size int) (unsafe.Pointer, error)
	clear(start unsafe.Pointer, size int)
}

type elementsOf[T any] struct{}

func (elementsOf[T]) size() int { return sizeOf[T]() }

func (elementsOf[T]) newChunk(from *account.Supply, size int) (unsafe.Pointer, error) {
	return account.TypedChunk[T](from, size)
}

func (elementsOf[T]) clear(start unsafe.Pointer, size int) {
	clear(unsafe.Slice((*T)(start), size/sizeOf[T]()))
}

func sizeOf[T any]() int  { return int(unsafe.Sizeof(*new(T))) }
func alignOf[T any]() int { return int(unsafe.Alignof(*new(T))) }

func bucketOf(id uintptr) uint32 { return uint32(id) * 0x9e3779b1 >> (32 - typeBucketBits) }

// find returns the store of the type with that id, or nil.
func (r *Region) find(id uintptr) *store {
	s := r.typed[bucketOf(id)]
	for s != nil && s.id != id {
		s = s.sameBucket
	}
	return s
}

// findWithRoom returns the store of that type if its chunk is not full, or nil.
//
//go:noinline
func (r *Region) findWithRoom(id uintptr) *store {
	if s := r.find(id); s != nil && s.off < s.end {
		return s
	}
	return nil
}

// storeFor returns the store in which a T belongs, adding it if need be.
func storeFor[T any](r *Region) *store {
	if !xunsafe.HasPointers[T]() {
		return &r.raw
	}
	id := xunsafe.TypeID[T]()
	s := r.find(id)
	if s == nil {
		bucket := &r.typed[bucketOf(id)]
		s = &store{id: id, sameBucket: *bucket, elements: elementsOf[T]{}}
		*bucket = s
	}
	return s
}
