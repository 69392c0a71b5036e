package intern

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// sharing is the state of the pass that replaces parts.
type sharing struct {
	table *Table
	index *index

	// A trial changes nothing. It finds out whether the value is an earlier result, whose own
	// parts the table may have forgotten, and which is not worth copying again. A result that is a
	// pointer needs none if its stamp can be read.
	isTrial, hasFailed, metOwnPart bool

	isWatched bool
	tally
	saved int64
}

// share replaces the references of the root's content, and reports whether it had to.
func (w *walker) share() bool {
	t := w.table
	w.isTrial = true
	if w.shareAll(); w.metOwnPart && !w.hasFailed {
		return false
	}
	w.isTrial, w.hasFailed, w.isWatched = false, false, t.watcher.isOn()
	w.shareAll()
	w.enterPending()
	w.settle()
	t.savedBytes.Add(w.saved)
	return true
}

func (w *walker) settle() {
	w.table.settle(w.index, w.tally)
	w.index, w.tally = w.table.index.Load(), tally{}
}

// shareAll works on one level at a time, so that it waits for the sets of all its parts at once.
func (w *walker) shareAll() {
	end := len(w.order)
	for _, start := range slices.Backward(w.levels) {
		level := w.order[start:end]
		for _, i := range level {
			if w.prepare(&w.parts[i]); w.hasFailed {
				return
			}
		}
		for _, i := range level {
			if i != 0 && !w.hasFailed {
				w.sharePart(&w.parts[i])
			}
		}
		end = start
	}
}

// prepare replaces the references in a part's content, and sets its key unless it is too large for the table.
func (w *walker) prepare(p *part) {
	reach := min(w.shareTargets(p)+p.reach+allocated(p.heapSize()), unbounded)
	if p == &w.parts[0] || reach > min(uint64(w.table.maxBytes)/8, mostReach) || p.layout.TypeNumber > mostTypeNumber {
		p.key = key{}
		return
	}
	var hash uint64
	if p.kind == mapPart {
		hash = w.entriesOf(p).Hash()
	} else {
		hash = equal.Hash(xunsafe.BytesOf(w.contentOf(p), p.size()))
	}
	kind := p.kind
	if p.isStamped {
		kind = stampedPart
	}
	p.key = newKey(shapeOf(p.layout.TypeNumber, kind, p.count), hash)
	if w.index.prefetch(p.key.hash); !w.isTrial {
		p.reach = reach
	}
}

// shareTargets replaces the references in a part's content. It returns what they keep alive.
func (w *walker) shareTargets(p *part) (reach uint64) {
	for _, r := range w.refs[p.firstRef:p.endRef] {
		old := *(*uintptr)(w.at(r.slot))
		shared, bytes := old, uint64(unbounded)
		if r.target < 0 {
			shared, bytes = w.shareText(r)
		} else if target := &w.parts[r.target]; target.isFree() {
			if old != target.source { // another empty map stands for this one
				if w.isTrial {
					w.hasFailed = true
					return reach
				}
				w.saved += int64(target.heapSize())
			}
			shared, bytes = target.result, target.reach
		}
		if reach = min(reach+bytes, unbounded); shared != old {
			w.redirect(r, shared)
			p.hasChanged = true
		}
	}
	return reach
}

// allocated is at least what the runtime sets aside for an object.
func allocated(size uintptr) uint64 { return uint64(size + size/4 + 16) }

// textKey uses the type number 0, which no type has. The kind is textPart or boxPart.
func textKey(kind partKind, s string) key {
	return newKey(shapeOf(0, kind, len(s)), equal.Hash(unsafe.Slice(unsafe.StringData(s), len(s))))
}

// shareText returns the target that a short or boxed text is to have, and what that keeps alive.
func (w *walker) shareText(r ref) (shared uintptr, reach uint64) {
	var s string
	source, kind, boxSize := *(*uintptr)(w.at(r.slot)), textPart, uintptr(0)
	if r.target == shortText {
		s = *(*string)(w.at(r.slot))
	} else {
		s, kind, boxSize = *(*string)(xunsafe.Pointer(source)), boxPart, unsafe.Sizeof(s)
	}
	k, size := key{shapeOf(0, kind, len(s)), r.hash}, boxSize+uintptr(len(s))
	found, mark := w.find(k)
	if found != nil && (kind == textPart && unsafe.String((*byte)(found), len(s)) != s || kind == boxPart && *(*string)(found) != s) {
		found = nil
	}
	switch {
	case w.isTrial:
		w.judge(k, source, found)
		shared = source
	case found != nil:
		shared = w.hold(found)
		w.use(found, mark, source, size)
	default:
		if found = cloneExactly(unsafe.Slice(unsafe.StringData(s), len(s))); kind == boxPart {
			found = unsafe.Pointer(new(unsafe.String((*byte)(found), len(s))))
		}
		shared = w.hold(found)
		w.enter(k, shared, allocated(size))
	}
	return shared, allocated(size)
}

func (w *walker) sharePart(p *part) {
	if p.key == (key{}) {
		if p.reach = unbounded; p.hasChanged {
			p.result = w.build(p)
		}
		return
	}
	found, mark := w.find(p.key)
	if found != nil && !w.isEqual(p, found) {
		found = nil
	}
	switch {
	case w.isTrial:
		w.judge(p.key, p.source, found)
	case found != nil:
		p.result = w.hold(found)
		w.use(found, mark, p.source, p.heapSize())
	default:
		if p.result = w.build(p); w.isWatched && p.kind != boxPart && p.kind != textPart {
			w.table.watcher.watch(p)
		}
		w.enter(p.key, p.result, p.reach)
	}
}

// isEqual compares a part's content with another part of its shape.
func (w *walker) isEqual(p *part, other unsafe.Pointer) bool {
	if p.kind == mapPart {
		return uintptr(other) == p.source && !p.hasChanged || w.entriesOf(p).Match(other)
	}
	return bytes.Equal(xunsafe.BytesOf(other, p.size()), xunsafe.BytesOf(w.contentOf(p), p.size()))
}

func (w *walker) entriesOf(p *part) equal.Entries {
	return equal.Entries{Layout: p.layout, Start: uintptr(w.at(p.content)), Len: p.count}
}

// judge fails a trial if a part could be shared: with one in the table, or with one that another trial missed.
func (w *walker) judge(k key, source uintptr, found unsafe.Pointer) {
	if uintptr(found) == source {
		w.metOwnPart = true
	} else if found != nil || !w.hasFailed && w.index.wasMissedElsewhere(k, source) {
		w.hasFailed = true
	}
}

func (w *walker) use(found unsafe.Pointer, m *mark, source, size uintptr) {
	if uintptr(found) != source {
		w.saved += int64(size)
	}
	if m != nil && m.countUse() {
		w.firstUses++
	}
}
