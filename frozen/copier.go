package frozen

import (
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A copier is one worker of the second walk. It copies a value's bytes, and then has
// each pointer in the copy lead to a copy of its target.
type copier struct {
	stack
	marker
	builder
	graph  *graph
	types  typeCache
	failed *atomic.Bool // some worker has

	unfilledStrings int // how many it has pointed at bytes that a task may not have copied yet
}

func newCopier(g *graph, to *image, wantsNotes bool) *copier {
	c := &copier{graph: g, marker: marker{marks: g.marks}, failed: new(atomic.Bool)}
	if to != nil {
		c.builder, c.failed = to.newBuilder(), &to.isExhausted
	}
	if wantsNotes {
		c.notes = map[*op]note{}
	}
	return c
}

// run does c's tasks and all that they lead to. It returns every worker's builder.
func (c *copier) run(workers int) []*builder {
	builders := []*builder{&c.builder}
	image, wantsNotes := c.image, c.notes != nil
	walk(c, workers, func() worker {
		helper := newCopier(c.graph, image, wantsNotes)
		builders = append(builders, &helper.builder)
		return helper
	})
	for _, b := range builders {
		for _, m := range b.lateMaps {
			if m.filled.Load() != int64(m.len) {
				failChanged()
			}
		}
	}
	finishLateMaps(builders, workers)
	return builders
}

func (c *copier) visit(batch []task) {
	c.prefetchBatch(batch)
	for i := range batch {
		if t := &batch[i]; t.layout.role == ofMap {
			c.copyMap(t)
		} else {
			c.copyValues(t.layout, xunsafe.Pointer(t.dst), t.source(), t.count)
		}
	}
}

func (c *copier) copyValues(l *layout, dst, src unsafe.Pointer, count int) {
	size := uintptr(count) * l.size
	copy(bytesAt(dst, size), bytesAt(src, size))
	if len(l.ops) > 0 {
		c.redirectValues(l, dst, count)
	}
}

func (c *copier) redirectValues(l *layout, values unsafe.Pointer, count int) {
	for i := range uintptr(count) {
		c.prefetchAhead(l, values, i, count)
		c.redirect(l, unsafe.Add(values, i*l.size))
	}
}

// redirect replaces the pointers in a value whose bytes have just been copied.
func (c *copier) redirect(l *layout, value unsafe.Pointer) {
	for i := range l.ops {
		o := &l.ops[i]
		switch p := o.at(value); o.kind {
		case opString:
			c.redirectString(p)
		case opSlice:
			c.redirectSlice(o, (*xunsafe.Slice)(p))
		case opPointer:
			c.redirectPointer(o, p)
		case opSelf:
			if !c.redirectIfInExtent(p, l.size) {
				c.set(p, nil)
			}
		case opMap:
			if m := *(*unsafe.Pointer)(p); m != nil {
				c.redirectMap(o.elem, p, m)
			}
		case opInterface:
			c.redirectInterface(o, (*xunsafe.Interface)(p))
		case opArray:
			if o.elem.role != ofKept {
				c.redirectValues(o.elem, p, o.count)
			} else if c.keepAll(o.elem, p, o.count) {
				c.note(o, o.reason)
			}
		case opKeep:
			if *(*unsafe.Pointer)(p) != nil {
				c.keep(p)
				c.note(o, o.reason)
			}
		case opZero:
			clear(bytesAt(p, o.typ.Size()))
		}
	}
}

func (c *copier) redirectString(slot unsafe.Pointer) {
	s := *(*string)(slot)
	if s == "" {
		c.set(slot, nil)
		return
	}
	src := unsafe.Pointer(unsafe.StringData(s))
	w := c.graph.wordOf(s)
	if w == nil {
		if !c.redirectTo(slot, c.graph.bytes, src, len(s)) {
			c.unfilledStrings++
		}
	} else if at := w.copyAt.claim(c.failed); at != 0 {
		c.setShared(slot, at)
	} else {
		c.copyAlone(slot, c.graph.bytes, src, len(s))
		w.copyAt.Store(*(*uintptr)(slot))
	}
}

// redirectSlice caps the slice, so that append copies it.
func (c *copier) redirectSlice(o *op, s *xunsafe.Slice) {
	s.Cap = s.Len
	if slot := unsafe.Pointer(&s.Data); s.Len > 0 && o.count > 0 && o.elem.size > 0 {
		c.redirectTo(slot, o.elem, s.Data, s.Len*o.count)
	} else if s.Data != nil {
		c.set(slot, unsafe.Pointer(&nothing))
	}
}

func (c *copier) redirectPointer(o *op, slot unsafe.Pointer) {
	target, size := *(*unsafe.Pointer)(slot), uintptr(o.count)*o.elem.size
	switch {
	case target == nil:
	case size == 0:
		c.keep(slot)
	case !xunsafe.IsPackageVariable(target):
		c.redirectTo(slot, o.elem, target, o.count)
	case !c.redirectIfInExtent(slot, size):
		c.keep(slot)
		c.note(o, becauseVariable)
	}
}

// redirectIfInExtent is for a pointer that the scan may not have followed, so that the
// marks say nothing of it. It reports whether its target is copied for another's sake.
func (c *copier) redirectIfInExtent(slot unsafe.Pointer, size uintptr) bool {
	target := *(*uintptr)(slot)
	e := c.graph.extentAround(&c.marker, target, size)
	if e != nil {
		c.redirectInto(slot, e, target-e.addr)
	}
	return e != nil
}

// redirectTo stores in slot the address of the copy of count values at src. For
// bytes, it reports whether they are sure to be there already.
func (c *copier) redirectTo(slot unsafe.Pointer, l *layout, src unsafe.Pointer, count int) (isFilled bool) {
	e := c.graph.extentOf(&c.marker, uintptr(src), uintptr(count)*l.size)
	if e == nil {
		c.copyAlone(slot, l, src, count)
		return true
	}
	c.redirectInto(slot, e, uintptr(src)-e.addr)
	return isCopiedAtOnce(c.graph.byID[e.layout], e.size)
}

// redirectInto stores in slot the address of a byte in the copy of an extent.
func (c *copier) redirectInto(slot unsafe.Pointer, e *extent, offset uintptr) {
	if at := e.copyAt.claim(c.failed); at != 0 {
		c.setShared(slot, at+offset)
		return
	}
	l := c.graph.byID[e.layout]
	skew := e.skew(l)
	dst := unsafe.Add(c.alloc(l, skew+e.size), skew)
	c.set(slot, unsafe.Add(dst, offset))
	unit := l
	if e.isRaw {
		unit = c.graph.bytes
	}
	c.startCopy(unit, dst, xunsafe.Pointer(e.addr), int(e.size/unit.size))
	e.copyAt.Store(uintptr(dst))
}

func (c *copier) copyAlone(slot unsafe.Pointer, l *layout, src unsafe.Pointer, count int) {
	dst := c.alloc(l, uintptr(count)*l.size)
	c.set(slot, dst)
	c.startCopy(l, dst, src, count)
}

func isCopiedAtOnce(l *layout, size uintptr) bool { return len(l.ops) == 0 && size <= mostTaskBytes }

func (c *copier) startCopy(l *layout, dst, src unsafe.Pointer, count int) {
	if isCopiedAtOnce(l, uintptr(count)*l.size) {
		c.copyValues(l, dst, src, count)
	} else {
		c.push(task{layout: l, src: uintptr(src), dst: uintptr(dst), count: count})
	}
}

// setShared stores the address of a copy that another reference led to. That copy is
// in ordinary memory if the other reference came from an ordinary map.
func (c *copier) setShared(slot unsafe.Pointer, at uintptr) {
	c.set(slot, xunsafe.Pointer(at))
	if c.image != nil && !c.image.holds(at) {
		c.keep(slot)
	}
}

func (c *copier) redirectInterface(o *op, i *xunsafe.Interface) {
	if i.Type == nil {
		return
	}
	switch d, slot := c.types.typeAt(c.graph.schema, o, unsafe.Pointer(i)), unsafe.Pointer(&i.Data); {
	case d.whyKept != "":
		c.keep(slot)
		c.note(o, d.whyKept)
	case d.size == 0:
		c.set(slot, unsafe.Pointer(&nothing))
	case d.isDirect:
		c.redirect(d.layout, slot)
	case d.isCopiedEachTime():
		c.copyAlone(slot, d.layout, i.Data, 1)
	default:
		copyAt := &c.graph.boxes.find(i.Data, d.layout).copyAt
		if at := copyAt.claim(c.failed); at != 0 {
			c.setShared(slot, at)
		} else {
			c.copyAlone(slot, d.layout, i.Data, 1)
			copyAt.Store(uintptr(i.Data))
		}
	}
}

func (c *copier) redirectMap(l *layout, slot, src unsafe.Pointer) {
	entries := l.mapLen(src)
	e := c.graph.extentOf(&c.marker, uintptr(src), xunsafe.WordSize)
	if e != nil {
		if at := e.copyAt.claim(c.failed); at != 0 {
			c.setShared(slot, at)
			return
		}
	}
	header := c.newMap(l, entries)
	c.set(slot, header)
	if e != nil {
		e.copyAt.Store(uintptr(header))
	}
	switch t := (task{layout: l, src: uintptr(src), dst: uintptr(header)}); {
	case entries == 0:
	case l.mustBeLate(entries):
		t.count, t.filling = c.graph.sourceMap(l, src).parts(), c.openLate(l, header, entries)
		c.push(t)
	default:
		t.first = entries
		c.push(t)
	}
}

// copyMap copies one part of a late map, or all of another, whose length is in t.first.
func (c *copier) copyMap(t *task) {
	l, src := t.layout, c.graph.sourceMap(t.layout, t.source())
	if late := t.filling; late != nil {
		entries := src.partLen(t.first)
		end := int(late.filled.Add(int64(entries)))
		if c.copyEntries(&late.openMap, src, t.first, end-entries, min(end, late.len)) != end {
			failChanged()
		}
		return
	}
	var m openMap
	c.open(&m, l, xunsafe.Pointer(t.dst), t.first)
	next, unfilled := 0, c.unfilledStrings
	for part := range src.parts() {
		next = c.copyEntries(&m, src, part, next, m.len)
	}
	if next != m.len {
		failChanged()
	}
	if c.unfilledStrings == unfilled {
		c.finishNow(&m)
	} else {
		c.lateMaps = append(c.lateMaps, &lateMap{openMap: m})
		c.lateMaps[len(c.lateMaps)-1].filled.Store(int64(next))
	}
}

// copyEntries fills the rows from next on, up to end at most, and returns where it stopped.
func (c *copier) copyEntries(m *openMap, src sourceMap, part, next, end int) int {
	l := m.layout
	c.prefetchPart(src, part)
	src.each(part, func(key, elem unsafe.Pointer) {
		if next >= end {
			failChanged()
		}
		c.copyValues(l.key, m.keys.At(next), key, 1)
		c.copyValues(l.elem, m.elems.At(next), elem, 1)
		next++
		c.effort++
	})
	return next
}
