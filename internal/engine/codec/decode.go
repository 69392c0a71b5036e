package codec

import (
	"cmp"
	"math"
	"math/bits"
	"reflect"
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Memory is where a decoded value's strings, slices and pointers' targets go.
type Memory interface {
	// Bytes returns n bytes, which need be neither zero nor aligned.
	Bytes(n int) []byte

	// Values returns n zero values. The collector must scan them if they hold pointers.
	Values(elem reflect.Type, n int) unsafe.Pointer
}

// A decoder holds the state of one call to Decode. Its methods take a position in src
// and return the next one, or failed. They write to memory that is zero.
type decoder struct {
	src []byte

	// If ownsSrc is set, src is a private copy and strings point into it. Otherwise
	// they are copied to text, which is the room that is left for them.
	text    []byte
	ownsSrc bool

	depth int32 // how many interfaces hold the value at hand

	// unmatched is how many bytes of src are not yet matched with an allocated element. Each
	// element is matched with the fewest bytes that can encode it, so false lengths cannot
	// allocate more than a true value of this size would.
	unmatched int

	memory Memory    // nil for the Go heap
	root   *program  // nil unless the type may share
	types  *Types    // nil unless the type has interfaces
	work   *workList // nil until something is deferred
	err    error     // why it failed, if there is more to say than that the bytes are wrong
}

const failed = -1

// decode stores at p the value that src encodes.
func (c *compiled) decode(src []byte, memory Memory, types *Types, p unsafe.Pointer) error {
	var d decoder // A literal would be built aside and then copied.
	if d.src, d.unmatched, d.memory = src, len(src), memory; c.mayShare {
		d.root, d.types = c.program, types
	}
	if c.hasStrings && !d.allocateText() {
		return errMalformed
	}
	end := d.run(0, c.ops, p)
	if d.work != nil {
		end = d.runDeferred(end)
	}
	if end != len(d.src) || len(d.text) != 0 {
		return d.failure()
	}
	return nil
}

func (d *decoder) failure() error { return cmp.Or(d.err, errMalformed) }

// allocateText takes the total size of the strings off the end of src, and makes the
// one allocation that holds them all.
func (d *decoder) allocateText() (ok bool) {
	src, size := d.src, uint64(0)
	for shift := 0; ; shift += 7 {
		if len(src) == 0 || shift > 56 {
			return false
		}
		last := src[len(src)-1]
		src, size = src[:len(src)-1], size|uint64(last&0x7f)<<shift
		if last < 0x80 {
			break
		}
	}
	switch d.src = src; {
	case size > uint64(len(src)):
		return false
	case size == 0:
	case len(src)-int(size) <= min(48+int(size)/4, int(size)):
		// One copy of everything is faster than one for each string, and here the
		// strings keep little else alive.
		d.src, d.ownsSrc = clone(src, d.memory), true
	case d.memory != nil:
		d.text = d.memory.Bytes(int(size))
	default:
		d.text = make([]byte, size)
	}
	return true
}

func clone(src []byte, memory Memory) []byte {
	if memory != nil {
		b := memory.Bytes(len(src))
		copy(b, src)
		return b
	}
	b := make([]byte, len(src)) // The compiler skips the zeroing when a copy follows.
	copy(b, src)
	return b
}

func (d *decoder) workList() *workList {
	if d.work == nil {
		d.work = workLists.Get().(*workList)
	}
	return d.work
}

func (d *decoder) runDeferred(at int) int {
	for at != failed && len(d.work.tasks) > 0 {
		t := d.work.pop()
		at = d.contents(at, t.op, t.target, t.n)
	}
	d.work.release()
	return at
}

// run decodes one value to base.
func (d *decoder) run(at int, ops []op, base unsafe.Pointer) int {
	for i := range ops {
		o := &ops[i]
		p := unsafe.Add(base, o.offset)
		switch o.kind {
		case opCopy:
			at = d.copy(at, p, o.size)
		case opString:
			if next, ok := d.shortString(at, (*string)(p)); ok {
				at = next
				continue
			}
			at = d.string(at, (*string)(p))
		case opStrings:
			at = d.strings(at, o, (*[]string)(p))
		case opTime:
			t, n, err := readTime(d.src[at:])
			if err != nil {
				return failed
			}
			*(*time.Time)(p), at = t, at+n
		case opCopy8:
			if len(d.src)-at < 8 {
				return failed
			}
			*(*[8]byte)(p), at = [8]byte(d.src[at:]), at+8
		case opStandard:
			n, err := o.standard.Decode(d.src[at:], xunsafe.NoEscape(p))
			if err != nil {
				d.err = err
				return failed
			}
			at += n
		case opArray:
			at = d.elements(at, o.elem, p, int(o.size))
		case opSlice, opPointer, opMap:
			at = d.reference(at, o, p)
		case opInterface:
			at = d.boxed(at, o, (*xunsafe.Interface)(p))
		case opLazyFields:
		default:
			at = d.scalar(at, o.kind, p)
		}
		if at == failed {
			break
		}
	}
	return at
}

func (d *decoder) copy(at int, p unsafe.Pointer, size uintptr) int {
	if size > uintptr(len(d.src)-at) {
		return failed
	}
	return at + copy(bytesAt(p, size), d.src[at:])
}

func (d *decoder) scalar(at int, kind opKind, p unsafe.Pointer) int {
	switch src := d.src[at:]; {
	case kind == opBool && len(src) >= 1 && src[0] <= 1:
		*(*bool)(p) = src[0] == 1
		return at + 1
	case kind == opUint16 && len(src) >= 2:
		*(*uint16)(p) = le.Uint16(src)
		return at + 2
	case (kind == opUint32 || kind == opKeyFloat32) && len(src) >= 4:
		*(*uint32)(p) = le.Uint32(src)
		return at + 4
	case kind == opSizeCache && len(src) >= 4:
		return at + 4
	case kind == opExtensions && len(src) >= 1 && src[0] == 0:
		return at + 1
	case len(src) < 8:
		return failed
	case kind == opUint64 || kind == opKeyFloat64:
		*(*uint64)(p) = le.Uint64(src)
		return at + 8
	case kind == opWidenInt || kind == opWidenUint:
		wide := le.Uint64(src)
		if kind == opWidenInt && int64(wide) != int64(int32(wide)) || kind == opWidenUint && wide > math.MaxUint32 {
			d.err = errTooWide
			return failed
		}
		*(*uint32)(p) = uint32(wide)
		return at + 8
	default:
		return failed
	}
}

// length reads a varint that fits an int.
func (d *decoder) length(at int) (n, next int) {
	v, next := Varint(d.src, at)
	if v > math.MaxInt {
		return 0, failed
	}
	return int(v), next
}

// shortString is the common case of string, and is small enough to be inlined.
func (d *decoder) shortString(at int, s *string) (next int, ok bool) {
	src := d.src
	if !d.ownsSrc || uint(at) >= uint(len(src)) {
		return 0, false
	}
	n := int(int8(src[at])) // negative if the length has more bytes
	if n <= 0 || n >= len(src)-at {
		return 0, false
	}
	*s = unsafe.String(&src[at+1], n)
	return at + 1 + n, true
}

func (d *decoder) string(at int, s *string) int {
	n, at := d.length(at)
	switch {
	case n == 0:
		return at
	case n > len(d.src)-at:
		return failed
	case d.ownsSrc:
		*s = unsafe.String(&d.src[at], n)
	case n > len(d.text):
		return failed
	default:
		copy(d.text, d.src[at:at+n])
		*s, d.text = unsafe.String(&d.text[0], n), d.text[n:]
	}
	return at + n
}

// strings is reference for a slice of strings, with a short path for the common case.
func (d *decoder) strings(at int, o *op, p *[]string) int {
	if at == len(d.src) || d.memory != nil {
		return d.reference(at, o, unsafe.Pointer(p))
	}
	n := int(int8(d.src[at])) - 1
	if n <= 0 || n > d.unmatched {
		return d.reference(at, o, unsafe.Pointer(p))
	}
	d.unmatched -= n
	*p = make([]string, n)
	return d.fillStrings(at+1, *p)
}

func (d *decoder) fillStrings(at int, strings []string) int {
	for i := range strings {
		if next, ok := d.shortString(at, &strings[i]); ok {
			at = next
		} else if at = d.string(at, &strings[i]); at == failed {
			break
		}
	}
	return at
}

// noElements is what empty slices point to.
var noElements uint64

// reference decodes the pointer, slice or map at p.
func (d *decoder) reference(at int, o *op, p unsafe.Pointer) int {
	start := at
	n, at := d.length(at)
	if n == 0 {
		if at == start+len(sharedHead) && d.root != nil {
			return d.shared(at, o, p)
		} else if at > start+1 {
			return failed
		}
		return at
	}
	if o.kind != opPointer {
		n--
	} else if n != 1 {
		return failed
	}
	if !d.expect(o, n) {
		return failed
	}
	var target unsafe.Pointer
	switch o.kind {
	case opSlice, opStrings:
		target = d.makeElements(o, n)
		*(*xunsafe.Slice)(p) = xunsafe.Slice{Data: target, Len: n, Cap: n}
	case opPointer:
		target = d.makeTarget(o.elem.typ)
		*(*unsafe.Pointer)(p) = target
	default:
		target = makeMap(o, n)
		*(*unsafe.Pointer)(p) = target
	}
	switch {
	case n == 0:
		return at
	case o.defersAt(int(d.depth)):
		d.workList().push(o, target, n)
		return at
	default:
		return d.contents(at, o, target, n)
	}
}

// expect counts n more elements of o against src, and reports whether they can be in it and fit in memory.
func (d *decoder) expect(o *op, n int) bool {
	high, encoded := bits.Mul(uint(n), uint(o.entrySize))
	highInMemory, inMemory := bits.Mul(uint(n), uint(o.elem.size))
	if high|highInMemory != 0 || encoded > uint(d.unmatched) || inMemory > math.MaxInt {
		return false
	}
	d.unmatched -= int(encoded)
	return true
}

func (d *decoder) makeTarget(t reflect.Type) unsafe.Pointer {
	if d.memory != nil && t.Size() > 0 { // or else it gets the address that keys may have
		return d.memory.Values(t, 1)
	}
	return reflect.New(t).UnsafePointer()
}

func (d *decoder) makeElements(o *op, n int) unsafe.Pointer {
	switch elem := o.elem; {
	case n == 0 || elem.size == 0:
		return unsafe.Pointer(&noElements)
	case d.memory != nil:
		return d.memory.Values(elem.typ, n)
	case elem.isString:
		return unsafe.Pointer(unsafe.SliceData(make([]string, n)))
	case elem.isDense && elem.size == 1:
		return unsafe.Pointer(unsafe.SliceData(make([]byte, n)))
	case elem.isDense:
		return unsafe.Pointer(unsafe.SliceData(make([]uint64, (uintptr(n)*elem.size+7)/8)))
	default:
		// reflect.MakeSlice would allocate a header as well.
		var s xunsafe.Slice
		reflect.NewAt(o.typ, unsafe.Pointer(&s)).Elem().Grow(n)
		return s.Data
	}
}

func (d *decoder) contents(at int, o *op, target unsafe.Pointer, n int) int {
	if o.hasFiller {
		if n > len(d.src)-at {
			return failed
		}
		at += n
	}
	if o.kind == opMap {
		return d.entries(at, o, target, n)
	}
	return d.elements(at, o.elem, target, n)
}

func (d *decoder) elements(at int, elem *program, first unsafe.Pointer, n int) int {
	switch {
	case elem.isDense:
		return d.copy(at, first, uintptr(n)*elem.size)
	case elem.isString:
		return d.fillStrings(at, unsafe.Slice((*string)(first), n))
	default:
		for i := 0; i < n && at != failed; i++ {
			at = d.run(at, elem.ops, unsafe.Add(first, uintptr(i)*elem.size))
		}
	}
	return at
}
