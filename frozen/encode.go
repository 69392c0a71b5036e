package frozen

import (
	"encoding/binary"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// elements writes the values of an object or of an inline reference.
func (w *writer) elements(l *layout, values unsafe.Pointer, count int) {
	if l.isHollow() {
		w.section = append(w.section, make([]byte, count)...)
	}
	w.values(l, values, count)
}

func (w *writer) entries(l *layout, header unsafe.Pointer, count int, wrote func(int)) {
	m := w.graph.sourceMap(l, header)
	for part := range m.parts() {
		w.prefetchPart(m, part)
		m.each(part, func(key, elem unsafe.Pointer) {
			if l.isHollow() {
				w.section = append(w.section, 0)
			}
			w.value(l.key, key)
			w.value(l.elem, elem)
			count--
			wrote(1)
		})
	}
	if count != 0 {
		failChanged()
	}
}

func (w *writer) values(l *layout, values unsafe.Pointer, count int) {
	if l.isPlainNumbers() {
		w.fixed(values, uintptr(count)*l.size, l.ops[0].width)
		return
	}
	for i := range uintptr(count) {
		w.value(l, unsafe.Add(values, i*l.size))
	}
}

func (w *writer) fixed(p unsafe.Pointer, size, width uintptr) {
	w.section = append(w.section, bytesAt(p, size)...)
	swapToFile(w.section[len(w.section)-int(size):], width)
}

func (w *writer) value(l *layout, value unsafe.Pointer) {
	for i := range l.ops {
		o := &l.ops[i]
		switch p := o.at(value); o.kind {
		case opBool:
			w.number(flagged(0, *(*bool)(p)))
		case opInt:
			w.section = binary.AppendVarint(w.section, int64(*(*int)(p)))
		case opUint:
			w.number(uint64(*(*uint)(p)))
		case opFixed:
			w.fixed(p, uintptr(o.count)*o.width, o.width)
		case opStandard:
			w.section = o.standard.Append(w.section, p)
		case opUnsaveable:
			if !reflect.NewAt(o.typ, p).Elem().IsZero() {
				refuse(o.path, o.reason+`. Tag the field memyard:"drop" to save the rest`)
			}
		case opArray:
			w.values(o.elem, p, o.count)
		case opString:
			w.text(o, *(*string)(p))
		case opSlice:
			s := (*xunsafe.Slice)(p)
			w.reference(o, s.Data, s.Len)
		case opPointer:
			w.reference(o, *(*unsafe.Pointer)(p), 1)
		case opMap:
			w.mapReference(o.elem, *(*unsafe.Pointer)(p))
		case opInterface:
			w.boxed(o, (*xunsafe.Interface)(p))
		}
	}
}

func (w *writer) text(o *op, s string) {
	src := unsafe.Pointer(unsafe.StringData(s))
	if s == "" {
		w.number(0)
	} else if word := w.graph.wordOf(s); word != nil {
		w.toWholeObject(len(s), &word.copyAt, savedObject{o.elem, src, len(s)})
	} else {
		w.reference(o, src, len(s))
	}
}

// reference writes a string, slice or pointer that leads to length*o.count values at src.
func (w *writer) reference(o *op, src unsafe.Pointer, length int) {
	l, count := o.elem, length*o.count
	if src == nil {
		w.number(0)
		return
	}
	var e *extent
	if count > 0 && l.size > 0 {
		e = w.graph.extentOf(&w.marker, uintptr(src), uintptr(count)*l.size)
	}
	if e == nil || o.kind == opString && !w.graph.byID[e.layout].isText() {
		w.alone(length, savedObject{l, src, count})
		return
	}
	outer := w.graph.byID[e.layout]
	w.number(head(length, true))
	w.objectNumber(&e.copyAt, savedObject{outer, xunsafe.Pointer(e.addr), int(e.size / outer.size)})
	if e.isRaw || !w.steps(outer, int(e.size/outer.size), uintptr(src)-e.addr, l, count) {
		refuse(o.path, "points into a field that is not saved by itself, or into a value of an unrelated type")
	}
}

// steps writes the way from an array of outer values to count values of l that lie so
// many bytes into it. It goes by elements and fields, since offsets depend on the CPU.
func (w *writer) steps(outer *layout, outerCount int, offset uintptr, l *layout, count int) (found bool) {
	index := offset / outer.size
	if offset %= outer.size; offset == 0 && int(index)+count <= outerCount && l.canPointAt(outer.typ) {
		w.number(flagged(uint64(index), false))
		return true
	}
	w.number(flagged(uint64(index), true))
	for i, f := range outer.fields {
		size := f.typ.Size()
		if offset-f.offset >= uintptr(f.count)*size { // which wraps round for an earlier offset
			continue
		}
		if f.inside != nil {
			w.number(uint64(i))
			return w.steps(f.inside, f.count, offset-f.offset, l, count)
		}
		if offset == f.offset && count == 1 && l.canPointAt(f.typ) {
			w.number(uint64(i))
			w.number(flagged(0, false))
			return true
		}
	}
	return false
}

// alone writes a reference to what nothing else refers to. That goes inline unless it
// would make the reader's stack deep or the section long.
func (w *writer) alone(length int, o savedObject) {
	isMap := o.layout.role == ofMap
	if o.count > 0 && (w.depth >= mostDepth || len(w.section) > 2*sectionSize || isMap && o.count > mostAtOnce) {
		w.toWholeObject(length, new(place), o)
		return
	}
	w.number(head(length, false))
	if o.count == 0 && !isMap {
		return
	}
	w.census[censusKey{w.typeNumber(o.layout), o.count}]++
	w.depth++
	if isMap {
		w.entries(o.layout, o.src, o.count, func(int) {})
	} else {
		w.elements(o.layout, o.src, o.count)
	}
	w.depth--
}

func (w *writer) toWholeObject(length int, at *place, o savedObject) {
	w.number(head(length, true))
	w.objectNumber(at, o)
	w.number(flagged(0, false))
}

// objectNumber writes the number of an object, which joins the list when it is first met.
func (w *writer) objectNumber(at *place, o savedObject) {
	if at.Load() == 0 {
		at.Store(uintptr(len(w.objects)))
		w.objects = append(w.objects, o)
	}
	w.number(uint64(at.Load()))
}

func (w *writer) mapReference(l *layout, m unsafe.Pointer) {
	if m == nil {
		w.number(0)
		return
	}
	o := savedObject{l, m, l.mapLen(m)}
	if e := w.graph.extentOf(&w.marker, uintptr(m), xunsafe.WordSize); e != nil {
		w.toWholeObject(o.count, &e.copyAt, o)
	} else {
		w.alone(o.count, o)
	}
}

// boxed writes the type in an interface, and then a pointer to its value. It does that
// for a value that the runtime stores directly too, since releases differ in those.
func (w *writer) boxed(o *op, i *xunsafe.Interface) {
	if i.Type == nil {
		w.number(0)
		return
	}
	d := w.types.typeAt(w.graph.schema, o, unsafe.Pointer(i))
	w.number(w.nameNumber(d.layout, o.path))
	switch value := (savedObject{d.layout, i.Data, 1}); {
	case d.isDirect:
		w.number(head(1, false))
		w.census[censusKey{w.typeNumber(d.layout), 1}]++
		w.elements(d.layout, unsafe.Pointer(&i.Data), 1)
	case d.size > 0 && !d.isCopiedEachTime() && w.graph.boxes.find(i.Data, d.layout).isShared:
		w.toWholeObject(1, &w.graph.boxes.find(i.Data, d.layout).copyAt, value)
	default:
		w.alone(1, value)
	}
}
