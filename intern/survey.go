package intern

import (
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/singleton"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// surveying is the state of the walk that lists a value's parts.
type surveying struct {
	current    int // the part whose references are being listed
	inKey      bool
	knownCount int

	targets    *singleton.Targets // nil until they are needed
	areCurrent bool               // they were read during this call

	isCloning bool
	needsThaw bool // a clone has something that only frozen can copy
}

// survey lists the parts of the value at root, breadth first, and puts them in order. It reports
// false if they overlap so much that reading each would take quadratic time.
func (w *walker) survey(root unsafe.Pointer) bool {
	w.resizeKnown(256)
	w.parts = append(w.parts, part{layout: w.schema.Root, count: 1})
	w.reserve(&w.parts[0])
	copy(bytesAt(w.at(0), w.schema.Root.Size), bytesAt(root, w.schema.Root.Size))
	w.listRefs()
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

// reserve gives a part zeroed scratch. A word more follows, so that no address lies past the end.
func (w *walker) reserve(p *part) {
	start, words := len(w.scratch), int(p.size()+7)/8
	w.scratch = slices.Grow(w.scratch, words+1)[:start+words]
	clear(w.scratch[start:])
	p.content = uintptr(start) * 8
}

func (w *walker) read(p *part) {
	w.reserve(p)
	l, next, size := p.layout, p.content, p.size()
	if p.kind != mapPart {
		copy(bytesAt(w.at(next), size), bytesAt(p.source, size))
		return
	}
	l.EachEntry(p.source, func(key, elem unsafe.Pointer) {
		entry := bytesAt(w.at(p.content), size)[next-p.content:][:equal.Stride(l)]
		copy(entry, bytesAt(key, l.Key.Size))
		copy(entry[equal.ElemOffset(l):], bytesAt(elem, l.Elem.Size))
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
	for i, value := 0, w.at(at); i < len(l.Ops); i++ {
		switch o := &l.Ops[i]; {
		case o.Kind <= layout.Interface && *(*uintptr)(o.At(value)) == 0 && o.Guard == "": // most fields of an API's objects
		case o.Kind == layout.String && o.Guard == "":
			w.listText(o, at+o.Offset)
		case o.Kind >= layout.SyncMap || o.Guard != "":
			w.listUnusual(o, at+o.Offset)
		default:
			w.listReference(o, at+o.Offset)
		}
	}
}

func (w *walker) listText(o *layout.Op, slot uintptr) {
	switch s := *(*string)(w.at(slot)); {
	case s == "":
		*(*uintptr)(w.at(slot)) = 0 // it may have pointed into a longer one
	case len(s) <= longestShort:
		w.refs = append(w.refs, ref{slot: slot, target: shortText})
	default:
		w.refer(o, slot, textPart, o.Elem, len(s))
	}
}

// nothing is where all empty slices point.
var nothing uint64

func (w *walker) listReference(o *layout.Op, slot uintptr) {
	switch at := w.at(slot); o.Kind {
	case layout.Slice:
		if s := (*xunsafe.Slice)(at); s.Len > 0 && o.Count > 0 && o.Elem.Size > 0 {
			w.refer(o, slot, valuesPart, o.Elem, s.Len*o.Count)
		} else {
			w.redirect(ref{slot: slot, isSlice: true}, unsafe.Pointer(&nothing))
		}
	case layout.Pointer:
		if w.isSingleton(o, *(*unsafe.Pointer)(at)) {
			w.kept = append(w.kept, *(*uintptr)(at))
		} else {
			w.refer(o, slot, valuesPart, o.Elem, o.Count)
		}
	case layout.Map:
		w.refer(o, slot, mapPart, o.Elem, o.Elem.MapLen(*(*unsafe.Pointer)(at)))
	case layout.Interface:
		d, data := w.types.At(w.schema, o, at), (*xunsafe.Interface)(at).Data
		switch slot += xunsafe.WordSize; {
		case d.Layout == nil:
			w.noteKept(data)
		case d.IsDirect:
			w.listInValue(d.Layout, slot)
		case d.Size > 0 && (d.HasPointers || !xunsafe.InProgram(uintptr(data))): // a constant is stored once already
			w.refer(o, slot, boxPart, d.Layout, 1)
		}
	}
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
	case !o.IsSealed:
		w.noteKept(*(*unsafe.Pointer)(w.at(slot)))
	case o.Type == locationType && !xunsafe.InProgram(*(*uintptr)(w.at(slot))):
		w.parts[w.current].reach = min(w.parts[w.current].reach+locationBytes, unbounded)
	}
}

var locationType = reflect.TypeFor[*time.Location]()

const locationBytes = 8 << 10 // with all the transitions of a zone

// noteKept keeps out of the table what refers to memory of an unknown size.
func (w *walker) noteKept(target unsafe.Pointer) {
	if target != nil && !xunsafe.InProgram(uintptr(target)) {
		w.parts[w.current].reach, w.kept = unbounded, append(w.kept, uintptr(target))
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

// wellKnownAfter is how many ordinary values of a type make it unlikely to be that of a new singleton.
const wellKnownAfter = 32

// isSingleton reports whether a pointer's target is in a package-level variable, or one points to
// it. Reading the variables takes longer than all else in a call, so that is done only for a type
// that is not well known yet, or if nobody has done it lately.
func (w *walker) isSingleton(o *layout.Op, target unsafe.Pointer) bool {
	if kind := w.schema.Root.Type.Kind(); o.IsPlain || w.current == 0 && (kind == reflect.Pointer || kind == reflect.Interface) {
		return false
	}
	if xunsafe.IsPackageVariable(target) {
		return true
	}
	isNew := o.Elem.OrdinaryTargets.Load() < wellKnownAfter
	if isNew && !w.areCurrent {
		w.targets, w.areCurrent = singleton.Refresh(), true
	} else if w.targets == nil {
		w.targets = singleton.Recent()
	}
	// The set may have an address from the past. That costs Value only some sharing.
	if w.targets.Has(uintptr(target)) && (!w.isCloning || singleton.Is(uintptr(target))) {
		return true
	}
	if isNew {
		o.Elem.OrdinaryTargets.Add(1)
	}
	return false
}

// isLeaf reports whether a value refers to nothing but perhaps a string.
func isLeaf(l *layout.Layout) bool {
	return len(l.Ops) == 0 || len(l.Ops) == 1 && l.Ops[0].Kind == layout.String
}

// refer lists the reference in a slot, and its target if that is new.
func (w *walker) refer(o *layout.Op, slot uintptr, kind partKind, l *layout.Layout, count int) {
	source, target := *(*unsafe.Pointer)(w.at(slot)), len(w.parts)
	isPlainBox := kind == boxPart && isLeaf(l)
	if !isPlainBox || l.Size > longestShort {
		target = w.findOrNote(source, kind, l, count)
	}
	if target == len(w.parts) {
		w.parts = slices.Grow(w.parts, 1)[:target+1] // which is zero
		p := &w.parts[target]
		p.source, p.result, p.via, p.layout, p.count, p.kind, p.holder = source, source, o, l, count, kind, target
		if kind == boxPart {
			p.holder = w.parts[w.current].holder
		} else if kind == valuesPart && l.Writes != layout.WritesNothing { // even reading it would be a race
			p.isUnread = true
			p.waiting++
			w.noteUnread(l)
		}
	}
	w.refs = append(w.refs, ref{slot, target, o.Kind == layout.Slice})
	if w.parts[target].waiting++; w.inKey && kind != textPart && !isPlainBox { // the map hashes its address
		w.parts[target].waiting++
	}
}

// findOrNote returns the number of a part, which is that of the next if it is new.
func (w *walker) findOrNote(source unsafe.Pointer, kind partKind, l *layout.Layout, count int) int {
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

func (w *walker) knownSlot(source unsafe.Pointer, kind partKind, l *layout.Layout, count int) *int {
	for i := int((uint64(uintptr(source)) + uint64(count)<<24) * 0x9e3779b97f4a7c15 >> 33); ; i++ {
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
		if p := &w.parts[i]; p.kind != boxPart || !isLeaf(p.layout) || p.layout.Size > longestShort {
			*w.knownSlot(p.source, p.kind, p.layout, p.count) = i
		}
	}
}
