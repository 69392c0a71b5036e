package intern

import (
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// surveying is the state of the walk that lists a value's parts.
type surveying struct {
	current    int // the part whose references are being listed
	inKey      bool
	knownCount int
	emptyMap   int // the part that stands for the last one

	singletons

	isResult  bool // the argument has this table's stamp
	isCloning bool
	needsThaw bool // a clone has something that only frozen can copy
}

// survey lists the parts of the value at root, breadth first, and puts them in order. It reports
// false for an earlier result, and for parts that overlap so much that reading each would take quadratic time.
func (w *walker) survey(root unsafe.Pointer) bool {
	w.resizeKnown(256)
	w.parts = append(w.parts, part{layout: w.schema.Root, partState: partState{count: 1}})
	w.reserve(&w.parts[0])
	copy(xunsafe.BytesOf(w.at(0), w.schema.Root.Size), xunsafe.BytesOf(root, w.schema.Root.Size))
	if w.listRefs(); w.isResult {
		return false
	}
	read, nextCheck := uintptr(0), uintptr(1<<20)
	for w.current = 1; w.current < len(w.parts); w.current++ {
		p := &w.parts[w.current]
		if p.isUnread || p.kind != mapPart && !p.layout.HasPointers {
			continue
		}
		if read += p.size(); read > nextCheck {
			if nextCheck = 4 * read; w.overlappingBytes() > uint64(8*read) {
				return false
			}
		}
		w.read(p)
		w.listRefs()
	}
	w.putInOrder()
	return true
}

// reserve gives a part scratch. A word more follows, so that no address lies past the end.
func (w *walker) reserve(p *part) {
	start, words := len(w.scratch), int(p.size()+7)/8
	w.scratch = slices.Grow(w.scratch, words+1)[:start+words]
	p.content = uintptr(start) * 8
}

func (w *walker) read(p *part) {
	w.reserve(p)
	l, next, size := p.layout, p.content, p.size()
	if p.kind != mapPart {
		copy(xunsafe.BytesOf(w.at(next), size), xunsafe.BytesOf(xunsafe.Pointer(p.source), size))
		return
	}
	if rows := equal.InPlace(l, xunsafe.Pointer(p.source)); rows != nil {
		copy(xunsafe.BytesOf(w.at(next), size), rows)
		return
	}
	clear(xunsafe.BytesOf(w.at(next), size))
	l.EachEntry(xunsafe.Pointer(p.source), func(key, elem unsafe.Pointer) {
		entry := xunsafe.BytesOf(w.at(p.content), size)[next-p.content:][:equal.Stride(l)]
		copy(entry, xunsafe.BytesOf(key, l.Key.Size))
		copy(entry[equal.ElemOffset(l):], xunsafe.BytesOf(elem, l.Elem.Size))
		next += uintptr(len(entry))
	})
}

func (w *walker) listRefs() {
	p := &w.parts[w.current]
	l, at, count := p.layout, p.content, p.count
	if p.firstRef = len(w.refs); p.kind != mapPart {
		w.listInValues(l, at, count)
	} else {
		for stride := equal.Stride(l); count > 0; count, at = count-1, at+stride {
			w.inKey = true
			w.listInValue(l.Key, at)
			w.inKey = false
			w.listInValue(l.Elem, at+equal.ElemOffset(l))
		}
	}
	w.parts[w.current].endRef = len(w.refs)
}

func (w *walker) listInValues(l *layout.Layout, at uintptr, count int) {
	for ; count > 0; count, at = count-1, at+l.Size {
		w.listInValue(l, at)
	}
}

func (w *walker) listInValue(l *layout.Layout, at uintptr) {
	w.needsThaw = w.needsThaw || l.HasDropped
	if l.NilOffsets == nil {
		for i := range l.Ops {
			w.listOp(&l.Ops[i], at+l.Ops[i].Offset)
		}
		return
	}
	value := w.at(at)
	for i, offset := range l.NilOffsets {
		if *(*uintptr)(unsafe.Add(value, offset)) != 0 { // most fields of an API's objects are nil
			w.listOp(&l.Ops[i], at+uintptr(offset))
		}
	}
}

func (w *walker) listOp(o *layout.Op, slot uintptr) {
	switch {
	case o.Kind >= layout.SyncMap || o.Guard != "":
		w.listUnusual(o, slot)
	case *(*uintptr)(w.at(slot)) == 0:
	case o.Kind != layout.String:
		w.listReference(o, slot)
	default:
		switch s := *(*string)(w.at(slot)); {
		case s == "":
			*(*uintptr)(w.at(slot)) = 0 // it may have pointed into a longer one
		case w.isCloning: // no program can change it
		case isShort(s):
			w.referToText(slot, shortText, textKey(textPart, s))
		default:
			w.refer(o, slot, textPart, o.Elem, len(s))
		}
	}
}

func isShort(s string) bool { return s != "" && len(s) <= longestShort }

func (w *walker) referToText(slot uintptr, target int, k key) {
	w.index.prefetch(k.hash)
	w.refs = append(w.refs, ref{slot: slot, target: target, hash: k.hash})
}

// nothing is where all empty slices point.
var nothing uint64

func (w *walker) listReference(o *layout.Op, slot uintptr) {
	switch at := w.at(slot); o.Kind {
	case layout.Slice:
		if s := (*xunsafe.Slice)(at); s.Len > 0 && o.Count > 0 && o.Elem.Size > 0 {
			w.refer(o, slot, valuesPart, o.Elem, s.Len*o.Count)
		} else {
			w.redirect(ref{slot: slot, isSlice: true}, uintptr(unsafe.Pointer(&nothing)))
		}
	case layout.Pointer:
		if target := *(*unsafe.Pointer)(at); w.current == 0 && w.isRootPointer(o) { // which is never taken for a singleton
			tableNumber, isStamped := stampOf(target)
			w.isResult = isStamped && !w.isCloning && tableNumber == w.table.number
		} else if w.isSingleton(o, target) {
			w.noteKept(target, o.Type)
			return
		}
		w.refer(o, slot, valuesPart, o.Elem, o.Count)
	case layout.Map:
		w.refer(o, slot, mapPart, o.Elem, o.Elem.MapLen(*(*unsafe.Pointer)(at)))
	case layout.Interface:
		d, data := w.types.At(w.schema, o, at), (*xunsafe.Interface)(at).Data
		switch slot += xunsafe.WordSize; {
		case d.Layout == nil:
			w.noteKept(data, o.Type)
		case d.IsDirect:
			w.listInValue(d.Layout, slot)
		case !w.isCloning && d.IsScalar && d.HasPointers && isShort(*(*string)(data)):
			w.referToText(slot, boxedText, textKey(boxPart, *(*string)(data)))
		case d.Size > 0 && (d.HasPointers || !xunsafe.InProgram(uintptr(data))): // a constant is stored once already
			w.refer(o, slot, boxPart, d.Layout, 1)
		}
	}
}

// isRootPointer tells the argument from a pointer in it. An interface stores a struct of one pointer just as it does the pointer.
func (w *walker) isRootPointer(o *layout.Op) bool {
	root := w.schema.Root
	if root.Type.Kind() == reflect.Interface {
		root = w.types.At(w.schema, &root.Ops[0], w.rootContent()).Layout
	}
	return root.Type == o.Type
}

// listUnusual deals with arrays, and with all that is not followed.
func (w *walker) listUnusual(o *layout.Op, slot uintptr) {
	switch {
	case o.Kind == layout.Array && o.Guard == "":
		w.listInValues(o.Elem, slot, o.Count)
	case o.Kind != layout.Kept:
		w.noteUnread(o.Elem)
		w.parts[w.current].reach, w.needsThaw = unbounded, true
		if o.Kind == layout.Self {
			w.pinHolder()
		}
	case *(*uintptr)(w.at(slot)) == 0:
	case o.Type.Kind() == reflect.Func: // a copy of its holder would not be DeepEqual, and a closure may point back
		w.pinHolder()
		w.parts[w.current].reach = unbounded
	case o.IsSealed && o.Type.Kind() == reflect.Pointer && o.Type.Elem().PkgPath() == "net/netip": // an address's family and zone, which are few
	case o.Type == locationType:
		if !xunsafe.InProgram(*(*uintptr)(w.at(slot))) {
			w.parts[w.current].reach = min(w.parts[w.current].reach+locationBytes, unbounded)
		}
	default:
		w.noteKept(*(*unsafe.Pointer)(w.at(slot)), o.Type)
	}
}

var locationType = reflect.TypeFor[*time.Location]()

const locationBytes = 8 << 10 // with all the transitions of a zone

// noteKept notes a target that stays where it is. What refers to heap memory of an unknown size stays out of the table.
func (w *walker) noteKept(target unsafe.Pointer, reference reflect.Type) {
	size := uintptr(1)
	if reference.Kind() == reflect.Pointer {
		size = max(reference.Elem().Size(), 1)
	}
	if w.kept = append(w.kept, span{start: uintptr(target), end: uintptr(target) + size}); target != nil && !xunsafe.InProgram(uintptr(target)) {
		w.parts[w.current].reach = unbounded
	}
}

func (w *walker) noteUnread(l *layout.Layout) {
	if l != nil && !slices.Contains(w.unread, l) {
		w.unread = append(w.unread, l)
	}
}

func (w *walker) pinHolder() {
	if holder := w.parts[w.current].holder; holder != 0 {
		w.parts[holder].waiting++
	}
}

// isLeaf reports whether a value refers to nothing but perhaps a string.
func isLeaf(l *layout.Layout) bool {
	return len(l.Ops) == 0 || len(l.Ops) == 1 && l.Ops[0].Kind == layout.String
}

// refer lists the reference in a slot, and its target if that is new.
func (w *walker) refer(o *layout.Op, slot uintptr, kind partKind, l *layout.Layout, count int) {
	source, target := *(*uintptr)(w.at(slot)), len(w.parts)
	isPlainBox := kind == boxPart && isLeaf(l)
	if w.needsNoting(kind, l, count) {
		target = w.findOrNote(source, kind, l, count)
	} else if kind == mapPart { // empty ones are common, and one part serves a run of them
		if w.emptyMap == 0 || w.parts[w.emptyMap].layout != l {
			w.emptyMap = target
		}
		target = w.emptyMap
	}
	if target == len(w.parts) {
		w.parts = slices.Grow(w.parts, 1)[:target+1]
		p := &w.parts[target]
		p.via, p.layout, p.partState = o, l, partState{}
		p.source, p.result, p.count, p.kind, p.holder = source, source, count, kind, target
		if kind == boxPart {
			p.holder = w.parts[w.current].holder
		} else if kind == valuesPart && l.Writes != layout.WritesNothing { // even reading it would be a race
			p.isUnread = true
			p.waiting++
			w.noteUnread(l)
		}
	}
	if o.Kind == layout.Pointer && !o.IsDeepCopied && !w.isCloning {
		w.parts[target].via, w.parts[target].isStamped = o, true
	}
	w.refs = append(w.refs, ref{slot: slot, target: target, isSlice: o.Kind == layout.Slice})
	if w.parts[target].waiting++; w.inKey && kind != textPart && !isPlainBox { // the map hashes its address
		w.parts[target].waiting++
	}
}

// needsNoting is false for what leads to no other part, and costs little each time that it is met.
func (w *walker) needsNoting(kind partKind, l *layout.Layout, count int) bool {
	return (count > 0 || w.isCloning) && (kind != boxPart || !isLeaf(l) || l.Size > longestShort)
}

// findOrNote returns the number of a part, which is that of the next if it is new.
func (w *walker) findOrNote(source uintptr, kind partKind, l *layout.Layout, count int) int {
	if w.knownCount++; 2*w.knownCount > len(w.known) {
		w.resizeKnown(4 * len(w.known))
	}
	slot := w.knownSlot(source, kind, l, count)
	if *slot == 0 {
		*slot = len(w.parts)
	} else {
		w.knownCount--
	}
	return *slot
}

func (w *walker) knownSlot(source uintptr, kind partKind, l *layout.Layout, count int) *int {
	for i := int((uint64(source) + uint64(count)<<24) * 0x9e3779b97f4a7c15 >> 33); ; i++ {
		slot := &w.known[i&(len(w.known)-1)]
		if p := &w.parts[*slot]; *slot == 0 || p.source == source && p.layout == l && p.count == count && p.kind == kind {
			return slot
		}
	}
}

func (w *walker) resizeKnown(size int) {
	w.known = slices.Grow(w.known[:0], size)[:size]
	clear(w.known)
	for i := 1; i < len(w.parts); i++ {
		if p := &w.parts[i]; w.needsNoting(p.kind, p.layout, p.count) {
			*w.knownSlot(p.source, p.kind, p.layout, p.count) = i
		}
	}
}
