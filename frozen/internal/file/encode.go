package file

import (
	"encoding/binary"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/frozen/internal/walk"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/singleton"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// contents writes the values or entries of an object or of an inline reference.
func (w *writer) contents(o savedObject) {
	l := o.layout
	if l.Role != layout.OfMap {
		w.fillers(l, o.count)
		w.values(l, o.src, o.count)
		return
	}
	var changed changedKeys
	w.g.EachEntry(l, o.src, func(key, elem unsafe.Pointer) {
		w.fillers(l, 1)
		lossyBoxes := w.lossyBoxes
		if w.value(l.Key, key); l.Key.IsLossy || w.lossyBoxes != lossyBoxes {
			changed = w.checkKey(o, key, changed)
		}
		w.value(l.Elem, elem)
		o.count--
	})
	if o.count != 0 {
		walk.FailChanged()
	}
}

func (w *writer) fillers(l *layout.Layout, count int) {
	for ; l.IsHollow() && count > 0; count-- {
		w.number(0)
		w.endBlockIfFull()
	}
}

func (w *writer) values(l *layout.Layout, values unsafe.Pointer, count int) {
	if l.IsPlainNumbers() {
		w.run(xunsafe.BytesOf(values, uintptr(count)*l.Size), l.Ops[0].Width)
		return
	}
	for i := range uintptr(count) {
		walk.PrefetchAhead(l, values, i, count)
		w.value(l, unsafe.Add(values, i*l.Size))
	}
}

// run writes numbers of one width, which may go on in the next block.
func (w *writer) run(numbers []byte, width uintptr) {
	if len(w.block)+len(numbers) <= blockSize && (isLittleEndian || width == 1) {
		w.block = append(w.block, numbers...)
		return
	}
	for len(numbers) > 0 {
		w.endBlockIfFull()
		n := min(len(numbers), blockSize)
		w.block = append(w.block, numbers[:n]...)
		swapToFile(w.block[len(w.block)-n:], width)
		numbers = numbers[n:]
	}
}

func (w *writer) value(l *layout.Layout, value unsafe.Pointer) {
	w.endBlockIfFull()
	for i := range l.Ops {
		o := &l.Ops[i]
		p := o.At(value)
		if o.IsDropped {
			p = o.At(w.zeroOf(l))
		}
		switch o.Kind {
		case layout.Bool:
			w.number(flagged(0, *(*bool)(p)))
		case layout.Int:
			w.block = binary.AppendVarint(w.block, int64(*(*int)(p)))
		case layout.Uint:
			w.number(uint64(*(*uint)(p)))
		case layout.Fixed:
			w.run(xunsafe.BytesOf(p, uintptr(o.Count)*o.Width), o.Width)
		case layout.Standard:
			w.block = w.standards.of(o).Append(w.block, p)
		case layout.Unsaveable:
			if !reflect.NewAt(o.Type, p).Elem().IsZero() {
				refuseUnsaveable(o)
			}
		case layout.Array:
			w.values(o.Elem, p, o.Count)
		case layout.String:
			w.text(o, *(*string)(p))
		default:
			w.reference(o, p)
		}
	}
}

func (w *writer) zeroOf(l *layout.Layout) unsafe.Pointer {
	if w.zeros[l] == nil {
		w.zeros[l] = reflect.New(l.Type).UnsafePointer()
	}
	return w.zeros[l]
}

// text writes a string. One that overlaps others is a part of an object.
func (w *writer) text(o *layout.Op, s string) {
	src := unsafe.Pointer(unsafe.StringData(s))
	if r := w.g.RegionOfText(s); r != nil {
		w.number(head(len(s), true))
		w.objectNumber(r, savedObject{o.Elem, r.Start(), int(r.Size)})
		w.number(flagged(uint64(uintptr(src)-uintptr(r.Start())), false))
	} else if s == "" {
		w.number(0)
	} else {
		w.number(head(len(s), false))
		w.run(xunsafe.BytesOf(src, uintptr(len(s))), 1)
	}
}

// reference writes a slice, pointer, map or interface.
func (w *writer) reference(o *layout.Op, p unsafe.Pointer) {
	target := *(*unsafe.Pointer)(p) // or an interface's type
	switch {
	case target == nil:
		w.number(0)
	case o.Kind == layout.Interface:
		w.boxed(o, (*xunsafe.Interface)(p))
	case o.Kind == layout.Pointer:
		if s := w.singleton(o, o.Name, target); s != nil {
			w.number(singletonHead)
			w.number(w.singletonNumber(s))
		} else {
			w.array(o, target, 1)
		}
	case o.Reason != "" && (o.Reason != layout.BecauseExtensions || o.Elem.MapLen(target) > 0):
		refuseKept(o.Path, o.Reason, o.Name, o.Name)
	case o.Reason != "": // extensions that have all been cleared
		w.number(0)
	case o.Kind == layout.Slice:
		w.array(o, target, (*xunsafe.Slice)(p).Len)
	default:
		m := savedObject{o.Elem, target, o.Elem.MapLen(target)}
		w.whole(m.count, w.g.RegionOf(o.Elem, target, xunsafe.WordSize), m)
	}
}

// singleton returns the name of a pointer's target, or nil if the target is to be saved. field
// is what advice should name.
func (w *writer) singleton(o *layout.Op, field string, target unsafe.Pointer) *singleton.Named {
	name, stays := w.g.SingletonAt(o, target)
	if o.Reason != "" {
		name, stays = w.g.NameOf(target), true
	} else if o.Count == 0 || o.Elem.Size == 0 { // the scan passes it by, and others of any type may have its address
		name = w.g.NameOf(target)
		stays = name != nil && name.Type.ConvertibleTo(o.Type)
	}
	switch {
	case !stays:
		return nil
	case name != nil && name.Type.ConvertibleTo(o.Type):
		return name
	case o.Reason != "":
		refuseKept(o.Path, o.Reason, field, o.Name)
	}
	refuseSingleton(o)
	return nil
}

// array writes a slice or pointer that leads to length*o.Count values at src.
func (w *writer) array(o *layout.Op, src unsafe.Pointer, length int) {
	l, count := o.Elem, length*o.Count
	var r *walk.Region
	if count > 0 && l.Size > 0 {
		r = w.g.RegionOf(l, src, uintptr(count)*l.Size)
	}
	if r == nil {
		w.whole(length, nil, savedObject{l, src, count})
		return
	}
	outer := w.g.LayoutOf(r)
	w.number(head(length, true))
	w.objectNumber(r, savedObject{outer, r.Start(), int(r.Size / outer.Size)})
	if r.IsRaw || !w.steps(outer, int(r.Size/outer.Size), uintptr(src)-uintptr(r.Start()), l, count) {
		layout.Refuse(o.Path, "points into a field that is not saved by itself, or into a value of an unrelated type")
	}
}

// steps writes the way from an array of outer values to count values of l that lie so
// many bytes into it. It goes by elements and fields, since offsets depend on the CPU.
func (w *writer) steps(outer *layout.Layout, outerCount int, offset uintptr, l *layout.Layout, count int) (found bool) {
	index := offset / outer.Size
	if offset %= outer.Size; offset == 0 && int(index)+count <= outerCount && l.CanPointAt(outer.Type) {
		w.number(flagged(uint64(index), false))
		return true
	}
	w.number(flagged(uint64(index), true))
	for i, f := range outer.Fields {
		if offset-f.Offset >= uintptr(f.Count)*f.Type.Size() { // which wraps round for an earlier offset
			continue
		}
		if f.Inside != nil {
			w.number(uint64(i))
			return w.steps(f.Inside, f.Count, offset-f.Offset, l, count)
		}
		if offset == f.Offset && count == 1 && l.CanPointAt(f.Type) {
			w.number(uint64(i))
			w.number(flagged(0, false))
			return true
		}
	}
	return false
}

// whole writes a reference to all of something. If it has no region, that goes inline unless it
// would make the reader's stack deep.
func (w *writer) whole(length int, r *walk.Region, o savedObject) {
	if r == nil && o.count > 0 && w.depth >= walk.MostDepth {
		r = new(walk.Region)
	}
	if w.number(head(length, r != nil)); r != nil {
		w.objectNumber(r, o)
		w.number(flagged(0, false))
		return
	}
	w.depth++
	w.contents(o)
	w.depth--
}

// objectNumber writes the number of an object, which joins the list when it is first met.
func (w *writer) objectNumber(r *walk.Region, o savedObject) {
	if r.CopyAt == 0 {
		r.CopyAt = uintptr(len(w.objects))
		w.objects = append(w.objects, o)
	}
	w.number(uint64(r.CopyAt))
}

// boxed writes the type in an interface, and then a pointer to its value. It does that
// for a value that the runtime stores directly too, since releases differ in those.
func (w *writer) boxed(o *layout.Op, i *xunsafe.Interface) {
	d := w.g.Types.At(w.g.Schema, o, unsafe.Pointer(i))
	if d.IsDropped || d.Layout != nil && d.IsLossy {
		w.lossyBoxes++
	}
	switch {
	case d.IsDropped:
		w.number(0)
	case o.Reason != "" || d.Layout == nil:
		if name := w.g.NameOf(i.Data); name != nil && name.Type == reflect.NewAt(o.Type, unsafe.Pointer(i)).Elem().Elem().Type() {
			w.number(w.singletonNumber(name))
		} else if o.Reason != "" {
			refuseKept(o.Path, o.Reason, o.Name, o.Name)
		} else {
			refuseKept(o.Path, d.Reason, o.Name, d.Name)
		}
	case d.IsDirect:
		if len(d.Ops) == 1 && d.Ops[0].Kind == layout.Pointer && d.Type.Kind() == reflect.Pointer && i.Data != nil {
			if s := w.singleton(&d.Ops[0], o.Name, i.Data); s != nil && s.Type == d.Type { // its type needs no name of its own
				w.number(w.singletonNumber(s))
				return
			}
		}
		w.number(w.nameNumber(d.Layout, o.Path))
		w.number(head(1, false))
		w.contents(savedObject{d.Layout, unsafe.Pointer(&i.Data), 1})
	default:
		w.number(w.nameNumber(d.Layout, o.Path))
		var r *walk.Region
		if d.Size > 0 {
			r = w.g.RegionOfBox(d, i.Data, false)
		}
		w.whole(1, r, savedObject{d.Layout, i.Data, 1})
	}
}
