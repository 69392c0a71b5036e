package walk

import (
	"runtime"
	"unsafe"

	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A copier is the second walk of Copy and Thaw. It copies a value's bytes, and then has
// each pointer in the copy lead to a copy of its target.
type copier struct {
	g *Graph
	image.Builder
	mergesPointers bool
	depth          int
	inKey          bool
	tasks          []copyTask
	cycles
}

// A copyTask is a node that lay too deep: values whose bytes are copied but not redirected,
// or a map that is still empty.
type copyTask struct {
	layout *layout.Layout
	at     uintptr
	in     image.Destination
	count  int
	source unsafe.Pointer // of a map
	guard  string
	inKey  bool
}

// Copy makes a deep copy of the graph's root in the zero variable at to, and uses the graph
// up. If it returns a reason, that copy must not be used: see [image.Builder.Seal].
func (g *Graph) Copy(to unsafe.Pointer, o image.Options, mergesPointers bool) (whyOrdinary string, records []image.Record) {
	c := &g.copier
	c.Init(o, g.placement)
	defer c.Release()
	c.g, c.mergesPointers, c.lowest = g, mergesPointers, closed
	c.fill(g.Schema.Root, image.Ref{At: to, In: image.Ordinary}, g.Root, 1)
	for last := len(c.tasks) - 1; last >= 0; last = len(c.tasks) - 1 {
		t := c.tasks[last]
		c.tasks, c.Guard, c.inKey = c.tasks[:last], t.guard, t.inKey
		if node := (image.Ref{At: xunsafe.Pointer(t.at), In: t.in}); t.source != nil {
			c.fillMap(t.layout, node, t.source)
		} else {
			c.redirectValues(t.layout, node.In, node.At, t.count)
		}
	}
	runtime.KeepAlive(g.Root)
	c.Guard = ""
	return c.Seal(), c.Records
}

// fill copies count values into a node, and all that they lead to. It reports whether that is done.
func (c *copier) fill(l *layout.Layout, node image.Ref, src unsafe.Pointer, count int) (isWhole bool) {
	c.copyBytes(l, node.At, src, count)
	switch {
	case len(l.Ops) == 0:
	case c.depth >= MostDepth:
		c.putOff(copyTask{layout: l, at: uintptr(node.At), in: node.In, count: count})
		return false
	default:
		c.depth++
		c.redirectValues(l, node.In, node.At, count)
		c.depth--
	}
	return true
}

// putOff keeps the task's address as a number, which is safe because the node is linked to
// its parent before any task is taken up.
func (c *copier) putOff(t copyTask) {
	t.guard, t.inKey = c.Guard, c.inKey
	c.lowest = 0 // for all that is known yet, it closes a cycle
	c.tasks = append(c.tasks, t)
}

// copyBytes copies without write barriers. The originals keep all targets alive until each
// pointer has been stored again.
func (c *copier) copyBytes(l *layout.Layout, dst, src unsafe.Pointer, count int) {
	size := uintptr(count) * l.Size
	if xunsafe.RaceEnabled && l.Writes != layout.WritesNothing {
		xunsafe.CopyUnordered(uintptr(dst), uintptr(src), size)
	} else {
		copy(xunsafe.BytesOf(dst, size), xunsafe.BytesOf(src, size))
	}
	if l.HasSyncMap {
		c.noteSyncMaps(l, dst, src, count)
	}
}

func (c *copier) redirectValues(l *layout.Layout, in image.Destination, values unsafe.Pointer, count int) {
	for i := range uintptr(count) {
		PrefetchAhead(l, values, i, count)
		c.redirect(l, in, unsafe.Add(values, i*l.Size))
	}
}

// redirect replaces the pointers in a value whose bytes have just been copied.
func (c *copier) redirect(l *layout.Layout, in image.Destination, value unsafe.Pointer) {
	for i := range l.Ops {
		o := &l.Ops[i]
		switch p := o.At(value); {
		case o.Kind == layout.String:
			c.redirectString(o, in, p)
		case o.Guard != "" && c.Guard == "" && c.g.placement != nil:
			c.Guard = o.Guard
			c.redirectPart(l, o, in, p)
			c.Guard = ""
		default:
			c.redirectPart(l, o, in, p)
		}
	}
}

func (c *copier) redirectPart(l *layout.Layout, o *layout.Op, in image.Destination, p unsafe.Pointer) {
	switch o.Kind {
	case layout.Array:
		if o.Elem.Role != layout.OfKept {
			c.redirectValues(o.Elem, in, p, o.Count)
		} else if c.KeepAll(in, o.Elem, p, o.Count) {
			c.Tally.NoteKept(o, o.Reason)
		}
		return
	case layout.Zero:
		clear(xunsafe.BytesOf(p, o.Type.Size()))
		return
	case layout.SyncMap:
		c.redirectSyncMap(o, p)
		return
	}
	target := *(*unsafe.Pointer)(p) // or an interface's type
	if target == nil {
		return
	}
	switch o.Kind {
	case layout.Slice:
		c.redirectSlice(o, in, (*xunsafe.Slice)(p))
	case layout.Pointer:
		c.redirectPointer(o, in, p, target)
	case layout.Map:
		c.Link(in, p, c.copyMap(o, target))
	case layout.Interface:
		c.redirectInterface(o, in, (*xunsafe.Interface)(p))
	case layout.Self:
		if r := c.regionAt(l, target, l.Size); r != nil {
			c.Link(in, p, c.copyRegion(o, r, target))
		} else {
			image.Store(in, p, nil)
		}
	case layout.Weak:
		c.Keep(in, p, c.weakHandle(o, p))
	case layout.Extensions:
		c.Keep(in, p, o.Message.CloneExtensions(target))
		c.Tally.NoteKept(o, o.Reason)
	case layout.Kept:
		if followed := c.g.FollowedAfterAll(o, target); followed != nil {
			c.copyValues(followed, in, p, target, followed.Count)
			return
		}
		c.Keep(in, p, target)
		c.Tally.NoteKept(o, o.Reason)
	}
}

func (c *copier) redirectString(o *layout.Op, in image.Destination, slot unsafe.Pointer) {
	s := *(*string)(slot)
	if o.IsMutable && s != "" {
		c.copyMutableString(o, in, slot, s)
	} else if r := c.g.RegionOfText(s); r != nil {
		c.SetTextWithin(in, slot, o, s, r.Text(), &r.CopyAt)
	} else {
		c.SetText(in, slot, o, s)
	}
}

// copyMutableString gives a string bytes of its own, since a parser may decode it in place.
func (c *copier) copyMutableString(o *layout.Op, in image.Destination, slot unsafe.Pointer, s string) {
	guard := c.Guard
	c.Guard = "a rule calls it mutable"
	var node image.Node
	c.New(&node, o.Elem, uintptr(len(s)))
	copy(xunsafe.BytesOf(node.At, uintptr(len(s))), s)
	c.FinishInto(in, slot, &node, o, o.Elem, image.Single)
	c.Guard = guard
}

// redirectSlice caps the slice, so that append copies it.
func (c *copier) redirectSlice(o *layout.Op, in image.Destination, s *xunsafe.Slice) {
	s.Cap = s.Len
	if slot := unsafe.Pointer(&s.Data); s.Len > 0 && o.Count > 0 && o.Elem.Size > 0 {
		c.copyValues(o, in, slot, s.Data, s.Len*o.Count)
	} else {
		image.Store(in, slot, image.Nothing())
	}
}

func (c *copier) redirectPointer(o *layout.Op, in image.Destination, slot, target unsafe.Pointer) {
	if o.Count == 0 || o.Elem.Size == 0 {
		c.Keep(in, slot, target)
	} else if name, stays := c.g.SingletonAt(o, target); !stays {
		c.copyValues(o, in, slot, target, o.Count)
	} else if c.Keep(in, slot, target); name != nil {
		c.Tally.NoteKept(o, BecauseNamed)
	} else {
		c.Tally.NoteKept(o, BecauseVariable)
	}
}

// The reasons for which a singleton stays where it is.
const (
	BecauseVariable = "it is a package-level variable, or one points to it"
	BecauseNamed    = "it is a registered singleton"
)

// copyValues has the slot of a slice or pointer lead to a copy of its target.
func (c *copier) copyValues(o *layout.Op, in image.Destination, slot, src unsafe.Pointer, count int) {
	l := o.Elem
	if r := c.g.RegionOf(l, src, uintptr(count)*l.Size); r != nil {
		c.Link(in, slot, c.copyRegion(o, r, src))
	} else {
		c.copyAlone(o, in, slot, l, src, count)
	}
}

// copyAlone copies values that have one reference.
func (c *copier) copyAlone(o *layout.Op, in image.Destination, slot unsafe.Pointer, l *layout.Layout, src unsafe.Pointer, count int) {
	inKey, lowest := c.inKey, c.lowest
	c.inKey, c.lowest = inKey && !o.IsToldByAddress, closed
	var node image.Node
	c.New(&node, l, uintptr(count)*l.Size)
	sharing := image.Single
	if c.fill(l, node.Ref, src, count) {
		sharing = image.SharingOf(o, l, c.mergesPointers && !inKey && c.lowest == closed)
	}
	c.inKey, c.lowest = inKey, min(lowest, c.lowest)
	c.FinishInto(in, slot, &node, o, l, sharing)
}

// regionAt is RegionOf for a pointer that the scan may not have followed.
func (c *copier) regionAt(l *layout.Layout, target unsafe.Pointer, size uintptr) *Region {
	k := c.g.keyOf(l, target, size)
	return c.g.regionAround(c.g.sheetAt(k), k, size)
}

// copyRegion returns the copy of a byte of a region, or of the region's map.
func (c *copier) copyRegion(via *layout.Op, r *Region, src unsafe.Pointer) image.Ref {
	if r.CopyAt == 0 {
		guard, inKey, lowest := c.Guard, c.inKey, c.enter(r)
		if c.inKey = false; !r.isGuarded {
			c.Guard = ""
		} else if guard == "" {
			c.Guard = becauseSharedWithGuarded
		}
		node := c.fillRegion(via, r)
		c.Guard, c.inKey = guard, inKey
		c.leave(r, lowest)
		defer runtime.KeepAlive(node) // until the result points into it
	}
	c.reach(r)
	return image.Ref{At: xunsafe.Pointer(r.CopyAt + (uintptr(src) - r.key.address())), In: r.in}
}

func (c *copier) fillRegion(via *layout.Op, r *Region) unsafe.Pointer {
	l := c.g.LayoutOf(r)
	if l.Role == layout.OfMap {
		header := c.NewMap(via, l, l.MapLen(r.Start()), image.Shared)
		r.CopyAt, r.in = uintptr(header.At), header.In
		c.fillMap(l, header, r.Start())
		return header.At
	}
	// Only plain bytes can start off a boundary and hold something on one. They keep their
	// distance from it, so that all that lies in them stays aligned.
	unit, skew := l, uintptr(0)
	if r.IsRaw {
		unit, skew = c.g.Schema.Bytes, r.key.address()%8
	}
	var node image.Node
	c.New(&node, l, skew+r.Size)
	r.CopyAt, r.in = uintptr(node.At)+skew, node.In
	c.fill(unit, image.Ref{At: unsafe.Add(node.At, skew), In: node.In}, r.Start(), int(r.Size/unit.Size))
	return c.FinishShared(&node, via, l).At
}

func (c *copier) redirectInterface(o *layout.Op, in image.Destination, i *xunsafe.Interface) {
	switch d, slot := c.g.Types.At(c.g.Schema, o, unsafe.Pointer(i)), unsafe.Pointer(&i.Data); {
	case d.IsDropped:
		image.Store(in, unsafe.Pointer(&i.Type), nil)
		image.Store(in, slot, nil)
	case d.Layout == nil:
		c.Keep(in, slot, i.Data)
		c.Tally.NoteKept(o, d.Reason)
	case d.Size == 0:
		image.Store(in, slot, image.Nothing())
	case d.IsDirect:
		c.redirect(d.Layout, in, slot)
	case d.IsScalar && c.SharesScalars() && c.boxScalar(o, d, in, i):
	default:
		c.copyBox(o, in, slot, d, i.Data)
	}
}

// boxScalar reports false for a long string that is cut from another, whose bytes they go on sharing.
func (c *copier) boxScalar(o *layout.Op, d *layout.Dynamic, in image.Destination, i *xunsafe.Interface) bool {
	if !d.HasPointers {
		image.Store(in, unsafe.Pointer(&i.Data), c.BoxOfBytes(o, xunsafe.BytesOf(i.Data, d.Size)))
		return true
	}
	s := *(*string)(i.Data)
	whole := ""
	if r := c.g.RegionOfText(s); r != nil {
		whole = r.Text()
	}
	box := c.BoxOfText(o, s, whole)
	if box != nil {
		image.Store(in, unsafe.Pointer(&i.Data), box)
	}
	return box != nil
}

func (c *copier) copyBox(o *layout.Op, in image.Destination, slot unsafe.Pointer, d *layout.Dynamic, box unsafe.Pointer) {
	r := c.g.RegionOfBox(d, box, c.Guard != "")
	if r == nil {
		c.copyAlone(o, in, slot, d.Layout, box, 1)
		return
	}
	if r.CopyAt == 0 {
		var node image.Node
		c.New(&node, d.Layout, d.Size)
		lowest := c.enter(r)
		r.CopyAt, r.in = uintptr(node.At), node.In
		c.fill(d.Layout, node.Ref, box, 1)
		c.leave(r, lowest)
		defer runtime.KeepAlive(c.FinishShared(&node, o, d.Layout).At)
	}
	c.reach(r)
	c.Link(in, slot, image.Ref{At: xunsafe.Pointer(r.CopyAt), In: r.in})
}

func (c *copier) copyMap(o *layout.Op, src unsafe.Pointer) image.Ref {
	l := o.Elem
	if r := c.g.RegionOf(l, src, xunsafe.WordSize); r != nil {
		return c.copyRegion(o, r, src)
	}
	if c.depth >= MostDepth {
		header := c.NewMap(o, l, l.MapLen(src), image.Single)
		c.fillMap(l, header, src)
		return header
	}
	var m image.Map
	c.copyEntries(&m, l, c.DestinationOf(l), src)
	return c.CloseMap(&m, o)
}

// fillMap gives its entries to a map that has its address already.
func (c *copier) fillMap(l *layout.Layout, header image.Ref, src unsafe.Pointer) {
	if c.depth >= MostDepth {
		c.putOff(copyTask{layout: l, at: uintptr(header.At), in: header.In, source: src, count: l.MapLen(src)})
		return
	}
	var m image.Map
	c.copyEntries(&m, l, header.In, src)
	c.FillMap(&m, header)
}

func (c *copier) copyEntries(m *image.Map, l *layout.Layout, in image.Destination, src unsafe.Pointer) {
	entries, next, inKey := l.MapLen(src), 0, c.inKey
	c.OpenMap(m, l, entries, in)
	c.depth++
	c.g.EachEntry(l, src, func(key, elem unsafe.Pointer) {
		if next >= entries {
			FailChanged()
		}
		c.copyBytes(l.Key, m.Keys.At(next), key, 1)
		c.copyBytes(l.Elem, m.Elems.At(next), elem, 1)
		c.inKey = true
		c.redirect(l.Key, in, m.Keys.At(next))
		c.inKey = false
		c.redirect(l.Elem, in, m.Elems.At(next))
		next++
	})
	c.depth--
	if c.inKey = inKey; next != entries {
		FailChanged()
	}
}
