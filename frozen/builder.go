package frozen

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A builder is one worker's means of making new values, for Copy, Thaw and Load: in
// an image, or in ordinary memory if image is nil.
type builder struct {
	image              *image
	readOnly, writable cursor

	kept       []unsafe.Pointer
	recentKept [64]unsafe.Pointer
	notes      map[*op]note // nil unless a Report is wanted

	lateMaps []*lateMap
	scratch  [][]uint64 // for the entries of maps, when not in use

	// What it has made in ordinary memory, and the first object of that.
	ordinary costs
	anchor   unsafe.Pointer

	writableValues []writableValues // in a checking mode
}

// nothing is where empty slices and values without a size point. A pointer just past
// an object would keep the next one alive.
var nothing uint64

// alloc returns size > 0 zero bytes for values of l.
func (b *builder) alloc(l *layout, size uintptr) unsafe.Pointer {
	if b.image == nil {
		return b.allocOrdinary(l, size)
	}
	if l.isWritable {
		return b.allocWritable(l, size)
	}
	return b.readOnly.take(padded(uint64(size)))
}

func (b *builder) allocWritable(l *layout, size uintptr) unsafe.Pointer {
	p := b.writable.take(padded(uint64(size)))
	if b.image.lease.isChecked {
		b.writableValues = append(b.writableValues, writableValues{l, uintptr(p), size / l.size})
	}
	return p
}

func (b *builder) allocOrdinary(l *layout, size uintptr) (p unsafe.Pointer) {
	switch count := int(size / l.size); {
	case !l.hasPointers:
		p = unsafe.Pointer(&make([]uint64, padded(uint64(size))/8)[0])
	case count == 1:
		p = reflect.New(l.typ).UnsafePointer()
	default:
		p = reflect.MakeSlice(l.sliceType, count, count).UnsafePointer()
	}
	b.madeOrdinary(l, size, p)
	return p
}

func (b *builder) madeOrdinary(l *layout, n uintptr, p unsafe.Pointer) {
	b.ordinary.add(l, n)
	if b.anchor == nil {
		b.anchor = p
	}
}

// set stores a pointer to something that was built. The collector never looks into an
// image, so a store there needs no write barrier.
func (b *builder) set(slot, p unsafe.Pointer) {
	if b.image != nil {
		*(*uintptr)(slot) = uintptr(p)
	} else {
		*(*unsafe.Pointer)(slot) = p
	}
}

// keep makes sure of the target of a pointer that was copied into slot as plain bytes.
func (b *builder) keep(slot unsafe.Pointer) {
	p := *(*unsafe.Pointer)(slot)
	if b.image == nil {
		// The bytes came without a write barrier. The compiler would drop a plain
		// store of what was just loaded.
		atomic.StorePointer((*unsafe.Pointer)(slot), p)
	} else if recent := &b.recentKept[uint32(uintptr(p)>>3)*0x9e3779b1>>26]; *recent != p {
		*recent = p
		b.kept = append(b.kept, p)
	}
}

// keepAll is keep for every pointer of count values whose layout has the role ofKept.
// It reports whether there was any.
func (b *builder) keepAll(l *layout, values unsafe.Pointer, count int) (found bool) {
	for i := range uintptr(count) {
		for j := range l.ops {
			o := &l.ops[j]
			switch p := o.at(unsafe.Add(values, i*l.size)); {
			case o.kind == opArray:
				found = b.keepAll(o.elem, p, o.count) || found
			case o.kind == opZero:
				clear(bytesAt(p, o.typ.Size()))
			case *(*unsafe.Pointer)(p) != nil:
				b.keep(p)
				found = true
			}
		}
	}
	return found
}

func bytesAt(p unsafe.Pointer, n uintptr) []byte { return unsafe.Slice((*byte)(p), n) }

// A cursor is the piece of one of an image's areas that a worker is filling.
type cursor struct {
	area      *area
	next, end uintptr
}

func (c *cursor) take(size uint64) unsafe.Pointer {
	if size > uint64(c.end-c.next) {
		return c.takeSlow(size)
	}
	c.next += uintptr(size)
	return xunsafe.Pointer(c.next - uintptr(size))
}

// takeSlow gives up the rest of a piece only for a small size, so that at most
// 1/wasteShare of each is lost.
func (c *cursor) takeSlow(size uint64) unsafe.Pointer {
	if size > c.area.pieceSize/wasteShare {
		return xunsafe.Pointer(c.area.take(size))
	}
	c.next = c.area.take(c.area.pieceSize)
	c.end = c.next + uintptr(c.area.pieceSize)
	return c.take(size)
}
