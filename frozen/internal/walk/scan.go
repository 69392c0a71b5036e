package walk

import (
	"slices"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A scanner is the state of the first walk.
type scanner struct {
	site
	depth int
	tasks []scanTask
	weaks []weakTarget
	inKey bool

	hidingKeys []*layout.Op
	revisited  map[ref]bool // where the marks cannot tell
}

// A site is where a reference lies.
type site struct {
	holder    *layout.Layout // of the allocation; nil for the root
	isGuarded bool           // the way here led through something that may be written to
}

// A scanTask is values, or a map, that lay too deep to be visited at once.
type scanTask struct {
	site
	values unsafe.Pointer
	count  int
	inKey  bool
}

// MostDepth is how many references deep a walk recurses.
const MostDepth = 64

// visit scans one allocation, or a part of one.
func (g *Graph) visit(l *layout.Layout, values unsafe.Pointer, count int) {
	g.visitAs(l, values, count, false)
}

// visitAs is visit for what may be a box in a map's key, whose contents are hashed too.
func (g *Graph) visitAs(l *layout.Layout, values unsafe.Pointer, count int, inKey bool) {
	if g.depth >= MostDepth {
		g.tasks = append(g.tasks, scanTask{site{l, g.isGuarded}, values, count, inKey})
		return
	}
	holder, wasInKey := g.holder, g.inKey
	g.holder, g.inKey = l, inKey
	g.depth++
	if l.Role == layout.OfMap {
		g.scanEntries(l, values)
	} else {
		g.scanValues(l, values, count)
	}
	g.depth--
	g.holder, g.inKey = holder, wasInKey
}

func (g *Graph) finishTasks() {
	for last := len(g.tasks) - 1; last >= 0; last = len(g.tasks) - 1 {
		t := g.tasks[last]
		g.tasks, g.site = g.tasks[:last], t.site
		g.visitAs(t.holder, t.values, t.count, t.inKey)
	}
}

func (g *Graph) scanValues(l *layout.Layout, p unsafe.Pointer, count int) {
	for i := range uintptr(count) {
		PrefetchAhead(l, p, i, count)
		g.scanValue(l, unsafe.Add(p, i*l.Size))
	}
}

func (g *Graph) scanEntries(l *layout.Layout, header unsafe.Pointer) {
	g.EachEntry(l, header, func(key, elem unsafe.Pointer) {
		g.inKey = true
		g.scanValue(l.Key, key)
		g.inKey = false
		g.scanValue(l.Elem, elem)
	})
}

func (g *Graph) scanValue(l *layout.Layout, value unsafe.Pointer) {
	if !l.IsFollowed {
		return
	}
	if len(l.Lazy) > 0 || len(l.Hooks) > 0 {
		g.prepare(l, value)
	}
	for i := range l.Ops {
		o := &l.Ops[i]
		if o.Kind > layout.Kept || o.IsDropped {
			continue
		}
		if o.Guard != "" && g.placement != nil && !g.isGuarded {
			g.scanGuarded(l, o, value)
		} else if p := o.At(value); o.Kind != layout.String {
			g.scanPart(l, o, p)
		} else if s := *(*string)(p); len(s) > longestUnmarked {
			g.scanText(s)
		}
	}
}

// prepare has a value fill in what it would when it is first read.
func (g *Graph) prepare(l *layout.Layout, value unsafe.Pointer) {
	for _, message := range l.Lazy {
		message.DecodeLazyFields(value)
	}
	for i := 0; g.rules != nil && !g.inKey && i < len(l.Hooks); i++ {
		g.rules[l.Hooks[i].Rule].Apply(unsafe.Add(value, l.Hooks[i].Offset), l.Hooks[i].Type)
	}
}

func (g *Graph) scanGuarded(l *layout.Layout, o *layout.Op, value unsafe.Pointer) {
	g.placement.Exclude(g.holder, o.Guard)
	g.isGuarded = true
	g.scanPart(l, o, o.At(value))
	g.isGuarded = false
}

func (g *Graph) scanPart(l *layout.Layout, o *layout.Op, p unsafe.Pointer) {
	if o.Kind == layout.Array {
		if o.Elem.IsFollowed {
			g.scanValues(o.Elem, p, o.Count)
		}
		return
	}
	if o.Kind == layout.SyncMap {
		g.scanSyncMap(o, p)
		return
	}
	// Or an interface's type. The race detector would take a reader's vain attempt to store a lazy field for a write.
	target := xunsafe.Pointer(xunsafe.Peek(uintptr(p)))
	if target == nil {
		return
	}
	switch o.Kind {
	case layout.Kept, layout.Extensions:
		g.scanKept(o, target)
		return
	case layout.Weak:
		g.noteWeak(o, p)
		return
	}
	if o.Reason != "" { // a file will refuse it
		return
	}
	switch o.Kind {
	case layout.String:
		if s := *(*string)(p); len(s) > longestUnmarked {
			g.scanText(s)
		}
	case layout.Slice:
		if n := (*xunsafe.Slice)(p).Len * o.Count; n > 0 && o.Elem.Size > 0 {
			g.refer(o.Elem, target, n)
		}
	case layout.Pointer:
		if o.Count > 0 && o.Elem.Size > 0 && !g.mayBeSingleton(o, p, target) {
			g.refer(o.Elem, target, o.Count)
		}
	case layout.Self:
		if unsafe.Add(target, o.Offset) == p { // two references give it a region, where its own address can be looked up
			g.refer(l, target, 1)
			g.refer(l, target, 1)
		}
	case layout.Map:
		g.refer(o.Elem, target, 1)
	case layout.Interface:
		g.scanInterface(o, (*xunsafe.Interface)(p))
	}
}

func (g *Graph) scanKept(o *layout.Op, target unsafe.Pointer) {
	if o.HiddenKey != "" && g.placement != nil && !slices.Contains(g.hidingKeys, o) {
		g.hidingKeys = append(g.hidingKeys, o)
	}
	if !o.IsGuess || !g.mayBePart(o, target) {
		g.noteKept(o.Kind == layout.Extensions || g.canPointBack(o, target), target, o.Path)
	}
}

// canPointBack allows for a kept pointer to a field, which keeps alive all of the object around it.
// That does not matter if a variable does so too.
func (g *Graph) canPointBack(o *layout.Op, target unsafe.Pointer) bool {
	return o.CanPointBack || o.MayBeField && g.isPlacing() && !g.isKnownToProgram(target)
}

// noteKept keeps the holder of something that might point back out of the image.
func (g *Graph) noteKept(canPointBack bool, target unsafe.Pointer, path string) {
	if canPointBack && g.isPlacing() && g.holder != nil && !g.placement.IsExcluded(g.holder) && !xunsafe.InProgram(uintptr(target)) {
		g.placement.Exclude(g.holder, path+" is kept, and might come to point back at it")
	}
}

// isPlacing is false under a guard, where everything is ordinary whatever its type.
func (g *Graph) isPlacing() bool { return g.placement != nil && !g.isGuarded }

func (g *Graph) scanText(s string) {
	k := textSpace + key(uintptr(unsafe.Pointer(unsafe.StringData(s))))
	r := newRef(k, uintptr(len(s)), g.Schema.Bytes, false)
	if !g.log.hasRepeated(r) {
		g.log.add(r)
		k, size := markedPart(k, r.size())
		if !g.cover(g.sheetAt(k), k, size) {
			g.log.noteRepeated(r)
		}
	}
}

// cover marks any range that starts in s, and reports whether some of it is new.
func (g *Graph) cover(s *sheet, k key, size uintptr) (anyNew bool) {
	if size <= mostShort {
		anyNew = g.mark(s, k, size)
	} else {
		g.markLong(k, size, func(_, _ uintptr) { anyNew = true })
	}
	return anyNew
}

// refer notes a reference to count values or to a map, and visits what no other reference has
// covered. The first word of a map's header stands for the whole map.
func (g *Graph) refer(l *layout.Layout, p unsafe.Pointer, count int) {
	size := uintptr(count) * l.Size
	if g.isPlacing() {
		g.placement.NoteReference(g.holder, l)
	}
	k := g.keyOf(l, p, size)
	s := g.sheetAt(k)
	if len(s.images) > 0 && g.visitIfMerged(s, k, l, p, count) {
		return
	}
	r := newRef(k, size, l, g.isGuarded)
	if g.log.hasRepeated(r) {
		return
	}
	g.log.add(r)
	if g.isGuarded { // it is visited again if it has only been reached without a guard
		g.cover(s, k, size)
		k += guardedBit
		s = g.sheetAt(k)
	}
	var anyNew bool
	if size > mostShort {
		anyNew = g.referToLong(l, k, p, size)
	} else if anyNew = g.mark(s, k, size); anyNew && l.IsFollowed {
		g.visit(l, p, count)
	}
	// A neighbour, a part of it or the struct around it may have set its marks.
	if !anyNew && (g.rules != nil && l.HasHooks || g.revisits && l.IsFollowed && size <= mostShort) && g.isFirstRevisit(r) {
		g.visit(l, p, count)
	}
	// Marks stand for whole words. So they prove an earlier reference only to what fills its words.
	if !anyNew && (k|key(size))%wordSize == 0 {
		g.log.noteRepeated(r)
	}
}

func (g *Graph) isFirstRevisit(r ref) bool {
	if g.revisited == nil {
		g.revisited = map[ref]bool{}
	}
	known := len(g.revisited)
	g.revisited[r] = true
	return len(g.revisited) > known
}

// visitIfMerged deals with a reference into an image that gets no marks, and reports whether this is one.
func (g *Graph) visitIfMerged(s *sheet, k key, l *layout.Layout, p unsafe.Pointer, count int) bool {
	if g.rules != nil { // what is frozen cannot be prepared
		return s.imageAround(k) != nil
	}
	if !g.isMerged(s, k) {
		return false
	}
	if g.inKey {
		if g.found.mergedKeys == nil {
			g.found.mergedKeys = map[key]bool{}
		}
		g.found.mergedKeys[k] = true
	}
	if l.IsFollowed {
		g.visit(l, p, count)
	}
	return true
}

func (g *Graph) referToLong(l *layout.Layout, k key, p unsafe.Pointer, size uintptr) (anyNew bool) {
	// All is marked before any is visited, since a visit may lead back here.
	runs := make([][2]uintptr, 0, 4) // the first value of each, and its end
	g.markLong(k, size, func(from, to uintptr) {
		if len(runs) == 0 || from/l.Size > runs[len(runs)-1][1] {
			runs = append(runs, [2]uintptr{from / l.Size})
		}
		runs[len(runs)-1][1] = (to + l.Size - 1) / l.Size
	})
	for i := 0; l.IsFollowed && i < len(runs); i++ {
		g.visit(l, unsafe.Add(p, runs[i][0]*l.Size), int(runs[i][1]-runs[i][0]))
	}
	return len(runs) > 0
}

func (g *Graph) scanInterface(o *layout.Op, i *xunsafe.Interface) {
	switch d := g.Types.At(g.Schema, o, unsafe.Pointer(i)); {
	case d.Layout == nil:
		g.noteKept(d.CanPointBack, i.Data, o.Path)
	case d.Size == 0:
	case d.IsDirect:
		g.scanValue(d.Layout, unsafe.Pointer(&i.Data))
	default:
		if g.isPlacing() {
			g.placement.NoteReference(g.holder, d.Layout)
		}
		if g.rules != nil && !g.canPrepare(d, i) {
			return
		}
		if (d.IsCopiedEachTime() || g.isNewBox(d, i.Data) || g.inKey && g.isNewInKey(d, i.Data)) && d.IsFollowed {
			g.visitAs(d.Layout, i.Data, 1, g.inKey)
		}
	}
}

// canPrepare moves a box to the heap if a rule is going to write to it. The compiler puts the
// boxes of constants in read-only memory, and those of frozen scalars are shared and not scanned.
func (g *Graph) canPrepare(d *layout.Dynamic, i *xunsafe.Interface) bool {
	if k := boxSpace + key(uintptr(i.Data)); g.sheetAt(k).imageAround(k) != nil || g.inKey && d.HasHooks {
		return false
	}
	if !d.HasHooks || xunsafe.IsGoHeap(i.Data) && !d.IsScalar {
		return true
	}
	if slot := unsafe.Pointer(i); !xunsafe.IsGoHeap(slot) && !xunsafe.IsPackageVariable(slot) {
		return false
	}
	i.Data = cloneAt(d.Type, i.Data)
	return true
}

// isNewBox is true the first time that a box is met, and once more if it turns out to be shared.
// So a box that is alone needs no entry in a table.
func (g *Graph) isNewBox(d *layout.Dynamic, box unsafe.Pointer) bool {
	k := boxSpace + key(uintptr(box))
	s := g.sheetAt(k)
	if g.isMerged(s, k) {
		return true
	}
	if g.mark(s, k, 1) {
		return true
	}
	known := len(g.boxes)
	g.boxRegion(boxKey{box, d.Layout, g.isGuarded})
	return len(g.boxes) > known
}

// isNewInKey is for a shared box, which may have been met only outside the keys of maps so far.
func (g *Graph) isNewInKey(d *layout.Dynamic, box unsafe.Pointer) bool {
	return g.isFirstRevisit(newRef(boxSpace+key(uintptr(box)), d.Size, d.Layout, false))
}
