package frozen

import (
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A reader is one worker of Load. It fills zeroed values from sections of the file.
// The checksums rule out accidents; even so, it trusts no length, reference or type.
type reader struct {
	input
	builder
	*fileIndex
	loader *loader
	file   *savefile.Reader
	buffer []byte
	depth  int // of inline values

	// While depth equals boxDepth, only boxes lie between the reader and its object.
	current, boxDepth int
	nestings          []nesting

	staged    map[*op]unsafe.Pointer // room for one value of each standard type with pointers
	typeWords map[boxedType]dynamicType
}

// A boxedType is a type of the file's list in the interface of an op.
type boxedType struct {
	op     *op
	number int
}

func newReader(l *loader, wantsNotes bool) *reader {
	r := &reader{
		fileIndex: l.fileIndex, loader: l, file: l.file,
		staged: map[*op]unsafe.Pointer{}, typeWords: map[boxedType]dynamicType{},
	}
	if l.image != nil {
		r.builder = l.image.newBuilder()
	}
	if wantsNotes {
		r.notes = map[*op]note{}
	}
	return r
}

// make returns room for n values, or the header of a map of n entries.
func (r *reader) make(l *layout, n int) unsafe.Pointer {
	amount := l.amount(n)
	if r.image == nil { // an image runs out by itself
		require(r.ordinary.total()+l.cost(amount) <= r.cost.total(), errUncounted)
	}
	switch {
	case l.role == ofMap:
		return r.newMap(l, n)
	case amount == 0:
		return unsafe.Pointer(&nothing)
	}
	return r.alloc(l, amount)
}

func (r *reader) elements(l *layout, values unsafe.Pointer, count int) {
	if l.isHollow() {
		r.take(uintptr(count))
	}
	r.values(l, values, count)
}

func (r *reader) entries(m *openMap, first, count int) {
	for i := first; i < first+count; i++ {
		if m.layout.isHollow() {
			r.take(1)
		}
		r.value(m.layout.key, m.keys.At(i))
		r.value(m.layout.elem, m.elems.At(i))
	}
}

func (r *reader) values(l *layout, values unsafe.Pointer, count int) {
	if l.isPlainNumbers() {
		r.fixed(values, uintptr(count)*l.size, l.ops[0].width)
		return
	}
	for i := range uintptr(count) {
		r.value(l, unsafe.Add(values, i*l.size))
	}
}

func (r *reader) fixed(p unsafe.Pointer, size, width uintptr) {
	copy(bytesAt(p, size), r.take(size))
	swapToFile(bytesAt(p, size), width)
}

func (r *reader) value(l *layout, value unsafe.Pointer) {
	for i := range l.ops {
		o := &l.ops[i]
		switch p := o.at(value); o.kind {
		case opBool:
			*(*bool)(p) = r.below(2) == 1
		case opInt:
			zigzag := r.number()
			n := int64(zigzag>>1) ^ -int64(zigzag&1)
			*(*int)(p) = int(n)
			checkFits(o, int64(int(n)) == n)
		case opUint:
			n := r.number()
			*(*uint)(p) = uint(n)
			checkFits(o, uint64(uint(n)) == n)
		case opFixed:
			r.fixed(p, uintptr(o.count)*o.width, o.width)
		case opStandard:
			r.standard(o, p)
		case opArray:
			r.values(o.elem, p, o.count)
		case opString:
			r.string(o.elem, p)
		case opSlice:
			s := (*xunsafe.Slice)(p)
			s.Len = r.reference(o.elem, o.count, p, math.MaxInt)
			s.Cap = s.Len
		case opPointer:
			r.reference(o.elem, o.count, p, 1)
		case opMap:
			r.mapReference(o.elem, p)
		case opInterface:
			r.boxed(o, (*xunsafe.Interface)(p))
		}
	}
}

func checkFits(o *op, fits bool) {
	if !fits {
		fail(damage(fmt.Sprintf("%s has a value that needs more than this CPU's %d bits", o.path, bits.UintSize)))
	}
}

// standard has the standard library build a value. What that allocates is ordinary
// memory, so the value waits where the collector sees it until its pointers are kept.
func (r *reader) standard(o *op, p unsafe.Pointer) {
	into := p
	if r.image != nil && o.elem != nil {
		if into = r.staged[o]; into == nil {
			into = reflect.New(o.typ).UnsafePointer()
			r.staged[o] = into
		}
	}
	n, err := o.standard.Decode(r.rest, into)
	if err != nil {
		fail(damage(o.path + ": " + err.Error()))
	}
	r.rest = r.rest[n:]
	if into != p {
		copy(bytesAt(p, o.elem.size), bytesAt(into, o.elem.size))
		if r.keepAll(o.elem, p, 1) {
			r.note(o, becauseStandard)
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
		failTooLarge()
	}
	return int((h - 1) >> 1), (h-1)&1 != 0
}

func (r *reader) string(bytes *layout, slot unsafe.Pointer) {
	length, isObject := r.head()
	if length <= 0 {
		require(!isObject, "an empty string refers to an object")
		return
	}
	if isObject {
		o := r.object()
		offset := r.number()
		require(r.types[o.typeNumber].isText() && offset&1 == 0 && length <= o.count && offset>>1 <= uint64(o.count-length),
			"a string lies outside its object")
		r.set(slot, xunsafe.Pointer(o.addr+uintptr(offset>>1)))
	} else {
		text := r.take(uintptr(length))
		p := r.make(bytes, length)
		copy(bytesAt(p, uintptr(length)), text)
		r.set(slot, p)
	}
	*(*int)(unsafe.Add(slot, xunsafe.WordSize)) = length
}

func (r *reader) objectNumber() int {
	number := r.below(len(r.objects))
	require(number != 0, "a reference leads to the root")
	return number
}

func (r *reader) object() *loadedObject { return &r.objects[r.objectNumber()] }

// reference reads a slice or pointer, each element of which is each values of l. It
// returns the number of elements, which is 1 for a pointer.
func (r *reader) reference(l *layout, each int, slot unsafe.Pointer, mostLength int) (length int) {
	length, isObject := r.head()
	if length < 0 {
		return 0
	}
	over, count := bits.Mul(uint(length), uint(each))
	require(over == 0 && count <= math.MaxInt && (mostLength > 1 || length == 1), "a length is impossible")
	if isObject {
		r.set(slot, r.follow(l, int(count)))
	} else {
		r.inline(l, int(count), slot)
	}
	return length
}

// inline reads count values into room of their own, to which slot then points.
func (r *reader) inline(l *layout, count int, slot unsafe.Pointer) {
	r.enter(l, count)
	p := r.make(l, count)
	r.set(slot, p)
	r.elements(l, p, count)
	r.depth--
}

// enter checks that count inline elements can follow, before room is made for them.
func (r *reader) enter(l *layout, count int) {
	r.depth++
	require(r.depth <= 2*mostDepth+2, "values lie too deep inside each other") // a box may count twice
	over, least := bits.Mul64(uint64(count), max(l.leastBytes, 1))
	require(over == 0 && least <= uint64(len(r.rest)), "a length goes past the end of its block")
	l.checkAmount(count)
}

// follow reads the way into an object, and returns the address of count values of l.
func (r *reader) follow(l *layout, count int) unsafe.Pointer {
	o := r.object()
	outer := r.types[o.typeNumber].layout
	require(outer.role == ofValue, "a pointer leads to a map's entries")
	addr, at := o.addr, field{typ: outer.typ, count: o.count, inside: outer}
	for {
		step := r.number()
		require(step>>1 < uint64(at.count), "a reference lies outside its object")
		index := int(step >> 1)
		if step&1 == 0 {
			require(count > 0 && count <= at.count-index && l.canPointAt(at.typ), "a reference leads to values of another type or number")
			if l.size == 0 {
				return unsafe.Pointer(&nothing)
			}
			return xunsafe.Pointer(addr + uintptr(index)*l.size)
		}
		require(at.inside != nil, "a reference leads into what has no fields")
		addr += uintptr(index) * at.inside.size
		at = at.inside.fields[r.below(len(at.inside.fields))]
		addr += at.offset
	}
}

func (r *reader) mapReference(l *layout, slot unsafe.Pointer) {
	entries, isObject := r.head()
	if entries < 0 {
		return
	}
	if isObject {
		o := r.object()
		saved := r.types[o.typeNumber].layout
		require(r.number() == 0 && saved.role == ofMap && saved.key == l.key && saved.elem == l.elem, "a map refers to something else")
		r.set(slot, xunsafe.Pointer(o.addr))
		return
	}
	r.enter(l, entries)
	header := r.make(l, entries)
	r.set(slot, header)
	switch {
	case entries == 0:
	case l.mustBeLate(entries):
		r.entries(&r.openLate(l, header, entries).openMap, 0, entries)
	default:
		var m openMap
		r.open(&m, l, header, entries)
		r.entries(&m, 0, entries)
		r.finishNow(&m)
	}
	r.depth--
}

func (r *reader) boxed(o *op, i *xunsafe.Interface) {
	number := r.below(len(r.types))
	if number == 0 {
		return
	}
	d, ok := r.typeWords[boxedType{o, number}]
	if !ok {
		d = r.dynamicType(o, number)
	}
	slot := unsafe.Pointer(&i.Data)
	if d.isDirect {
		require(r.number() == head(1, false), "a pointer in an interface is stored as an object")
		r.enter(d.layout, 1)
		r.elements(d.layout, slot, 1)
		r.depth--
	} else {
		r.box(d.layout, slot)
	}
	r.set(unsafe.Pointer(&i.Type), d.typeWord)
}

func (r *reader) box(l *layout, slot unsafe.Pointer) {
	length, isObject := r.head()
	require(length == 1, "an interface has a type and no value")
	if !isObject {
		r.boxDepth++
		r.inline(l, 1, slot)
		r.boxDepth--
		return
	}
	number := r.objectNumber()
	o := &r.objects[number]
	require(r.number() == 0 && o.count == 1 && r.types[o.typeNumber].layout == l, "an interface refers to a value of another type")
	r.set(slot, xunsafe.Pointer(o.addr))
	if l.hasInterface && r.depth == r.boxDepth && r.objects[r.current].count == 1 {
		r.nestings = append(r.nestings, nesting{r.current, number})
	}
}

// A nesting is an object that holds another as a box, with no pointer in between.
type nesting struct{ outer, inner int }

// requireNoBoxHoldsItself refuses what no program can build, since hashing or comparing
// it would overflow the stack. It takes away boxes that nothing holds until none is left.
func requireNoBoxHoldsItself(readers []*reader) {
	inners, holders := map[int][]int{}, map[int]int{}
	for _, r := range readers {
		for _, n := range r.nestings {
			inners[n.outer] = append(inners[n.outer], n.inner)
			holders[n.inner]++
		}
	}
	var unheld []int
	for outer := range inners {
		if holders[outer] == 0 {
			unheld = append(unheld, outer)
		}
	}
	for ; len(unheld) > 0; unheld = unheld[1:] {
		for _, inner := range inners[unheld[0]] {
			if holders[inner]--; holders[inner] == 0 {
				delete(holders, inner)
				unheld = append(unheld, inner)
			}
		}
	}
	require(len(holders) == 0, "a value in an interface holds itself")
}

func (r *reader) dynamicType(o *op, number int) dynamicType {
	listed := r.types[number]
	require(listed.isNamed, "a type in an interface has no name")
	if !listed.typ.Implements(o.typ) {
		fail(fmt.Errorf("%w: %s holds a %v, which is no %v now", memyard.ErrTypeChanged, o.path, listed.typ, o.typ))
	}
	sample := reflect.New(o.typ)
	sample.Elem().Set(reflect.Zero(listed.typ))
	d := dynamicType{
		typeWord: (*xunsafe.Interface)(sample.UnsafePointer()).Type,
		layout:   listed.layout, isDirect: xunsafe.IsStoredDirectly(listed.typ),
	}
	r.typeWords[boxedType{o, number}] = d
	return d
}
