package ranges

import (
	"math/bits"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// zoneBits cuts the address space into zones of about the size of a slab. A
// lookup compares the slabs that share a zone: two of the usual size, or the few
// small ones that a pool starts with.
const zoneBits = 20

// Bounds are the addresses of a slab. The zero value holds nothing.
type Bounds struct{ start, size uintptr }

// BoundsOf returns the bounds of memory that is not on a stack.
func BoundsOf(memory []byte) Bounds { return Bounds{xunsafe.Address(memory), uintptr(len(memory))} }

// Offset returns where b, which is not empty, starts in the slab, and whether
// all of b lies in it.
func (s Bounds) Offset(b []byte) (offset int64, inside bool) {
	at := xunsafe.Address(b) - s.start
	return int64(at), at < s.size && uintptr(len(b)) <= s.size-at
}

// Holds reports whether all of b, which is not empty, lies in the slab.
func (s Bounds) Holds(b []byte) bool {
	_, inside := s.Offset(b)
	return inside
}

// Size returns the length of the slab.
func (s Bounds) Size() int64 { return int64(s.size) }

func (s Bounds) zones() (first, last uintptr) {
	return s.start >> zoneBits, (s.start + s.size - 1) >> zoneBits
}

// A Directory maps addresses to the slabs, of any size and alignment, that hold
// them, in a time that does not grow with their number. It is a hash table with
// an entry for each zone that a slab reaches into, and not a built-in map
// because callers hide their lock from the race detector. The zero value is
// empty. One goroutine may call at a time.
type Directory[T any] struct {
	entries []entry[T] // a power of two, at most half in use; linear probing
	count   int
	shift   uint8
	size    int64
}

// Size returns the total length of the slabs.
//
//go:norace
func (d *Directory[T]) Size() int64 { return d.size }

type entry[T any] struct {
	bounds Bounds
	zone   uintptr
	slab   T
}

//go:norace
func (d *Directory[T]) home(zone uintptr) int {
	return int(uint64(zone) * 0x9e3779b97f4a7c15 >> (d.shift % 64))
}

// Find returns the slab in which all of b, which is not empty, lies.
//
//go:norace
func (d *Directory[T]) Find(b []byte) (slab T, bounds Bounds, ok bool) {
	if d.count == 0 {
		return slab, bounds, false
	}
	for i := d.home(xunsafe.Address(b) >> zoneBits); ; i = (i + 1) & (len(d.entries) - 1) {
		e := &d.entries[i]
		if e.bounds.Holds(b) {
			return e.slab, e.bounds, true
		}
		if e.bounds.size == 0 {
			return slab, bounds, false
		}
	}
}

// Add enters a slab that is not empty and overlaps no other.
//
//go:norace
func (d *Directory[T]) Add(bounds Bounds, slab T) {
	d.size += bounds.Size()
	for zone, last := bounds.zones(); zone <= last; zone++ {
		if d.count++; 2*d.count > len(d.entries) {
			d.grow()
		}
		d.place(entry[T]{bounds, zone, slab})
	}
}

//go:norace
func (d *Directory[T]) grow() {
	old := d.entries
	d.entries = make([]entry[T], max(2, 2*len(old)))
	d.shift = uint8(64 - bits.TrailingZeros(uint(len(d.entries))))
	for _, e := range old {
		if e.bounds.size != 0 {
			d.place(e)
		}
	}
}

//go:norace
func (d *Directory[T]) place(e entry[T]) {
	i := d.home(e.zone)
	for d.entries[i].bounds.size != 0 {
		i = (i + 1) & (len(d.entries) - 1)
	}
	d.entries[i] = e
}

// Remove undoes Add.
//
//go:norace
func (d *Directory[T]) Remove(bounds Bounds) {
	d.size -= bounds.Size()
	mask := len(d.entries) - 1
	for zone, last := bounds.zones(); zone <= last; zone++ {
		gap := d.home(zone)
		for d.entries[gap].bounds != bounds || d.entries[gap].zone != zone {
			gap = (gap + 1) & mask
		}
		// Entries that probed past the gap move back into it.
		for i := (gap + 1) & mask; d.entries[i].bounds.size != 0; i = (i + 1) & mask {
			if (i-d.home(d.entries[i].zone))&mask >= (i-gap)&mask {
				d.entries[gap], gap = d.entries[i], i
			}
		}
		d.entries[gap] = entry[T]{}
		d.count--
	}
}
