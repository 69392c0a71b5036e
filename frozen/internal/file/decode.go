package file

import (
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/frozen/internal/walk"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/singleton"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A reader fills zeroed values from a file. The checksums rule out accidents; even so, it
// trusts no length, reference or type.
type reader struct {
	input
	image.Builder
	*index
	mergesPointers bool
	inKey          bool
	depth          int // of inline values

	// The object that is being read, and how many of the inline values around the reader are boxes.
	// If all are, the object holds the next value with no pointer in between.
	current, boxDepth int
	nestings          []nesting

	scalar [layout.MostScalarBytes / 8]uint64

	text       image.Scratch // the objects that are arrays of bytes
	textCopies map[int]*textCopies

	standards     standards
	staged        map[*layout.Op]unsafe.Pointer // room for one value of each standard type with pointers
	boxings       map[boxedType]boxing
	recentBoxings [32]boxing
}

// textCopies are what has been made of one array of bytes.
type textCopies struct {
	asString uintptr
	asBytes  image.Ref
}

func (r *reader) elements(l *layout.Layout, node image.Ref, count int) {
	r.skipFillers(l, count)
	r.values(l, node.In, node.At, count)
}

func (r *reader) skipFillers(l *layout.Layout, count int) {
	for ; l.IsHollow() && count > 0; count-- {
		r.below(1)
	}
}

func (r *reader) entries(m *image.Map, l *layout.Layout, in image.Destination, count int) {
	inKey := r.inKey
	r.OpenMap(m, l, count, in)
	for i := range count {
		r.skipFillers(l, 1)
		r.inKey = true
		r.value(l.Key, in, m.Keys.At(i))
		r.inKey = false
		r.value(l.Elem, in, m.Elems.At(i))
	}
	r.inKey = inKey
}

func (r *reader) values(l *layout.Layout, in image.Destination, values unsafe.Pointer, count int) {
	if l.IsPlainNumbers() {
		r.fixed(values, uintptr(count)*l.Size, l.Ops[0].Width)
		return
	}
	for i := range uintptr(count) {
		r.value(l, in, unsafe.Add(values, i*l.Size))
	}
}

func (r *reader) fixed(p unsafe.Pointer, size, width uintptr) {
	r.read(xunsafe.BytesOf(p, size))
	swapToFile(xunsafe.BytesOf(p, size), width)
}

func (r *reader) value(l *layout.Layout, in image.Destination, value unsafe.Pointer) {
	for i := range l.Ops {
		o := &l.Ops[i]
		switch p := o.At(value); o.Kind {
		case layout.Bool:
			*(*bool)(p) = r.below(2) == 1
		case layout.Int:
			zigzag := r.number()
			n := int64(zigzag>>1) ^ -int64(zigzag&1)
			*(*int)(p) = int(n)
			checkFits(o, int64(int(n)) == n)
		case layout.Uint:
			n := r.number()
			*(*uint)(p) = uint(n)
			checkFits(o, uint64(uint(n)) == n)
		case layout.Fixed:
			r.fixed(p, uintptr(o.Count)*o.Width, o.Width)
		case layout.Standard:
			r.standard(o, in, p)
		case layout.Array:
			r.values(o.Elem, in, p, o.Count)
		case layout.String:
			r.string(o, in, p, nil)
		case layout.Slice:
			s := (*xunsafe.Slice)(p)
			s.Len = r.reference(o, in, p)
			s.Cap = s.Len
		case layout.Pointer:
			r.reference(o, in, p)
		case layout.Map:
			r.mapReference(o, in, p)
		case layout.Interface:
			r.boxed(o, in, (*xunsafe.Interface)(p))
		}
	}
}

func checkFits(o *layout.Op, fits bool) {
	if !fits {
		layout.Fail(damage(fmt.Sprintf("%s has a value that needs more than this CPU's %d bits", o.Path, bits.UintSize)))
	}
}

// standard has the standard library build a value. What that allocates is ordinary
// memory, so the value waits where the collector sees it until its pointers are kept.
func (r *reader) standard(o *layout.Op, in image.Destination, p unsafe.Pointer) {
	into := p
	if in != image.Ordinary && o.Elem != nil {
		if into = r.staged[o]; into == nil {
			into = reflect.New(o.Type).UnsafePointer()
			r.staged[o] = into
		}
	}
	r.hasMore()
	n, err := r.standards.of(o).Decode(r.data[r.at:], into)
	if err != nil {
		layout.Fail(damage(o.Path + ": " + err.Error()))
	}
	if r.at += n; into != p {
		copy(xunsafe.BytesOf(p, o.Elem.Size), xunsafe.BytesOf(into, o.Elem.Size))
		if r.KeepAll(in, o.Elem, p, 1) {
			r.Tally.NoteKept(o, "the standard library builds this type when it is loaded")
		}
	}
}

// head reads the start of a reference. length is -1 for nil.
func (r *reader) head() (length int, isObject bool) {
	h := r.number()
	if h == 0 {
		return -1, false
	}
	if (h-1)>>1 > math.MaxInt {
		image.FailTooLarge()
	}
	return int((h - 1) >> 1), (h-1)&1 != 0
}

// string reads a string into a slot. With a box, that is the data word of an interface which holds that type.
func (r *reader) string(o *layout.Op, in image.Destination, slot unsafe.Pointer, box *layout.Layout) {
	length, isObject := r.head()
	if isObject {
		require(length > 0, "an empty string refers to an object")
		r.stringInObject(o, in, slot, length, box)
	} else if s, ok := r.peek(max(length, 0)); ok {
		r.setText(o, in, slot, xunsafe.String(s), box)
	} else {
		r.longString(o, in, slot, length, box)
	}
}

// longString reads one that goes on in the next block.
func (r *reader) longString(o *layout.Op, in image.Destination, slot unsafe.Pointer, length int, box *layout.Layout) {
	r.spend(o.Elem, length)
	whole := image.NewScratch(uint64(length))
	defer whole.Release()
	r.read(whole.Bytes()[:length])
	r.setText(o, in, slot, xunsafe.String(whole.Bytes()[:length]), box)
}

func (r *reader) setText(o *layout.Op, in image.Destination, slot unsafe.Pointer, s string, box *layout.Layout) {
	if box != nil {
		image.Store(in, slot, r.BoxOfText(o, s, ""))
	} else {
		r.SetText(in, slot, o, s)
	}
}

func (r *reader) stringInObject(via *layout.Op, in image.Destination, slot unsafe.Pointer, length int, box *layout.Layout) {
	number := r.objectNumber()
	o, offset := &r.objects[number], r.number()
	require(r.layoutOf(o).IsText() && offset&1 == 0 && length <= o.count && offset>>1 <= uint64(o.count-length),
		"a string lies outside its object")
	whole := xunsafe.String(r.text.Bytes()[o.at:][:o.count])
	s := whole[offset>>1:][:length]
	if box == nil {
		r.SetTextWithin(in, slot, via, s, whole, &r.copiesOf(number).asString)
	} else if boxed := r.BoxOfText(via, s, whole); boxed != nil {
		image.Store(in, slot, boxed)
	} else {
		var node image.Node
		r.New(&node, box, box.Size)
		r.SetTextWithin(node.In, node.At, via, s, whole, &r.copiesOf(number).asString)
		r.FinishInto(in, slot, &node, via, box, image.Mergeable)
	}
}

func (r *reader) copiesOf(number int) *textCopies {
	copies := r.textCopies[number]
	if copies == nil {
		copies = new(textCopies)
		r.textCopies[number] = copies
	}
	return copies
}

func (r *reader) objectNumber() int {
	number := r.below(len(r.objects))
	require(number != 0, "a reference leads to the root")
	return number
}

// linkObject stores in slot the address of a byte of an object.
func (r *reader) linkObject(via *layout.Op, in image.Destination, slot unsafe.Pointer, number int, offset uintptr) {
	o := &r.objects[number]
	l := r.layoutOf(o)
	if l.Size == 0 {
		image.Store(in, slot, image.Nothing())
		return
	}
	var ref image.Ref
	if !l.IsText() {
		ref = image.Ref{At: xunsafe.Pointer(o.at), In: o.in}
	} else if ref = r.copiesOf(number).asBytes; ref.At == nil {
		var node image.Node
		r.New(&node, l, uintptr(o.count))
		copy(xunsafe.BytesOf(node.At, uintptr(o.count)), r.text.Bytes()[o.at:])
		ref = r.FinishShared(&node, via, l)
		r.copiesOf(number).asBytes = ref
	}
	r.Link(in, slot, image.Ref{At: unsafe.Add(ref.At, offset), In: ref.In})
}

// reference reads a slice or pointer. It returns the number of elements, which is 1 for a pointer.
func (r *reader) reference(o *layout.Op, in image.Destination, slot unsafe.Pointer) (length int) {
	length, isObject := r.head()
	if length < 0 {
		return 0
	}
	if o.Kind == layout.Pointer && head(length, isObject) == singletonHead {
		s := r.types[r.below(len(r.types))].singleton
		require(s != nil, "it takes a type for a singleton")
		if !s.Type.ConvertibleTo(o.Type) {
			layout.Fail(fmt.Errorf("%w: %s is a %v, and the singleton %q is now a %v", memyard.ErrTypeChanged, o.Path, o.Type, s.Name, s.Type))
		}
		r.keepSingleton(o, in, slot, s)
		return 1
	}
	over, count := bits.Mul(uint(length), uint(o.Count))
	require(over == 0 && count <= math.MaxInt && (o.Kind == layout.Slice || length == 1), "a length is impossible")
	if isObject {
		r.follow(o, int(count), in, slot)
	} else {
		r.inline(o, o.Elem, int(count), in, slot)
	}
	return length
}

func (r *reader) keepSingleton(via *layout.Op, in image.Destination, slot unsafe.Pointer, s *singleton.Named) {
	r.Keep(in, slot, s.Pointer)
	r.Tally.NoteKept(via, walk.BecauseNamed)
}

// inline reads count values into a node of their own, to which slot then points.
func (r *reader) inline(via *layout.Op, l *layout.Layout, count int, in image.Destination, slot unsafe.Pointer) {
	r.enter()
	r.spend(l, count)
	if count == 0 || l.Size == 0 {
		r.elements(l, image.Ref{At: image.Nothing(), In: image.Ordinary}, count)
		image.Store(in, slot, image.Nothing())
	} else {
		inKey := r.inKey
		r.inKey = inKey && !via.IsToldByAddress
		var node image.Node
		r.New(&node, l, uintptr(count)*l.Size)
		r.elements(l, node.Ref, count)
		r.inKey = inKey
		r.FinishInto(in, slot, &node, via, l, image.SharingOf(via, l, r.mergesPointers && !inKey))
	}
	r.depth--
}

func (r *reader) enter() {
	r.depth++
	require(r.depth <= 2*walk.MostDepth+2, "values lie too deep inside each other") // a pointer in an interface is two levels here, and one to the writer
}

// follow reads the way into an object, to count values of the op's type.
func (r *reader) follow(via *layout.Op, count int, in image.Destination, slot unsafe.Pointer) {
	number := r.objectNumber()
	l, outer := via.Elem, r.layoutOf(&r.objects[number])
	require(outer.Role == layout.OfValue, "a pointer leads to a map's entries")
	offset, at := uintptr(0), layout.Field{Type: outer.Type, Count: r.objects[number].count, Inside: outer}
	for {
		step := r.number()
		require(step>>1 < uint64(at.Count), "a reference lies outside its object")
		index := int(step >> 1)
		if step&1 == 0 {
			require(count > 0 && count <= at.Count-index && l.CanPointAt(at.Type), "a reference leads to values of another type or number")
			if l.Size == 0 {
				image.Store(in, slot, image.Nothing())
			} else {
				r.linkObject(via, in, slot, number, offset+uintptr(index)*l.Size)
			}
			return
		}
		require(at.Inside != nil, "a reference leads into what has no fields")
		offset += uintptr(index) * at.Inside.Size
		at = at.Inside.Fields[r.below(len(at.Inside.Fields))]
		offset += at.Offset
	}
}

func (r *reader) mapReference(o *layout.Op, in image.Destination, slot unsafe.Pointer) {
	entries, isObject := r.head()
	if entries < 0 {
		return
	}
	l := o.Elem
	if isObject {
		number := r.objectNumber()
		saved := r.layoutOf(&r.objects[number])
		require(r.number() == 0 && saved.Role == layout.OfMap && saved.Key == l.Key && saved.Elem == l.Elem, "a map refers to something else")
		r.linkObject(o, in, slot, number, 0)
		return
	}
	r.enter()
	r.spend(l, entries)
	var m image.Map
	r.entries(&m, l, r.DestinationOf(l), entries)
	r.Link(in, slot, r.CloseMap(&m, o))
	r.depth--
}
