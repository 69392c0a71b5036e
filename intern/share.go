package intern

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// sharing is the state of the pass that replaces parts.
type sharing struct {
	table *Table
	index *index

	// A trial changes nothing. It finds out whether the value is an earlier result, whose own
	// parts the table may have forgotten, and which is not worth copying again.
	isTrial, hasFailed, metOwnPart bool

	isWatched bool
	tally
	saved int64

	// What this call has entered. Meeting that again does not show that other values share it.
	entered [64]uintptr
}

// share replaces the references of the root's content, and reports whether it had to.
func (w *walker) share(t *Table) bool {
	w.table, w.index, w.isTrial = t, t.index.Load(), true
	if w.shareAll(); w.metOwnPart && !w.hasFailed {
		return false
	}
	w.isTrial, w.hasFailed, w.isWatched = false, false, t.watcher.isOn()
	w.shareAll()
	w.settle()
	t.savedBytes.Add(w.saved)
	return true
}

func (w *walker) settle() {
	w.table.settle(w.index, w.tally)
	w.index, w.tally = w.table.index.Load(), tally{}
}

func (w *walker) shareAll() {
	for i := len(w.order) - 1; i >= 0 && !w.hasFailed; i-- {
		p := &w.parts[w.order[i]]
		if reach, hasChanged := w.shareTargets(p); i > 0 {
			w.sharePart(p, reach, hasChanged)
		}
	}
}

// shareTargets replaces the references in a part's content. It returns what they keep alive.
func (w *walker) shareTargets(p *part) (reach uint64, hasChanged bool) {
	for _, r := range w.refs[p.firstRef:p.endRef] {
		old := *(*unsafe.Pointer)(w.at(r.slot))
		shared, bytes := old, uint64(unbounded)
		if r.target == shortText {
			s := *(*string)(w.at(r.slot))
			shared, bytes = w.shareText(s), allocated(uintptr(len(s)))
		} else if target := &w.parts[r.target]; target.isFree() {
			shared, bytes = target.result, target.reach
		}
		if reach = min(reach+bytes, unbounded); shared != old {
			w.redirect(r, shared)
			hasChanged = true
		}
	}
	return reach, hasChanged
}

// allocated is at least what the runtime sets aside for an object.
func allocated(size uintptr) uint64 { return uint64(size + size/4 + 16) }

var textID = xunsafe.TypeID[byte]() | uintptr(textPart)

func (w *walker) shareText(s string) unsafe.Pointer {
	source := unsafe.Pointer(unsafe.StringData(s))
	content := bytesAt(source, uintptr(len(s)))
	k := newKey(textID, len(s), equal.Hash(content))
	found, mark := w.index.find(k, func(other unsafe.Pointer) bool { return xunsafe.String(bytesAt(other, uintptr(len(s)))) == s })
	if w.isTrial {
		w.judge(k, source, found)
		return source
	}
	if found == nil {
		found = unsafe.Pointer(&cloneExactly(content)[0])
		w.enter(k, found, allocated(uintptr(len(s))))
	} else {
		w.use(found, mark, source, uintptr(len(s)))
	}
	w.made = append(w.made, found)
	return found
}

func (w *walker) sharePart(p *part, reach uint64, hasChanged bool) {
	size, content := p.size(), w.contentOf(p)
	if p.kind == mapPart {
		size = uintptr(p.layout.MapBytes(p.count))
	}
	if reach = min(reach+p.reach+allocated(size), unbounded); reach > min(uint64(w.table.maxBytes)/8, math.MaxUint32) {
		if p.reach = unbounded; hasChanged { // it is too large for the table
			p.result = w.build(p)
		}
		return
	}
	entries := equal.Entries{Layout: p.layout, Start: uintptr(content), Len: p.count}
	hash := uint64(0)
	if p.kind == mapPart {
		hash = entries.Hash()
	} else {
		hash = equal.Hash(bytesAt(content, size))
	}
	k := newKey(xunsafe.TypeIDOf(p.layout.Type)|uintptr(p.kind), p.count, hash)
	found, mark := w.index.find(k, func(other unsafe.Pointer) bool {
		if p.kind == mapPart {
			return other == p.source && !hasChanged || entries.Match(other)
		}
		return bytes.Equal(bytesAt(other, size), bytesAt(content, size))
	})
	if w.isTrial {
		w.judge(k, p.source, found)
		return
	}
	if p.reach, p.result = reach, found; found != nil {
		w.use(found, mark, p.source, size)
		return
	}
	if p.result = w.build(p); w.isWatched && p.kind != boxPart && p.kind != textPart {
		w.table.watcher.watch(p)
	}
	w.enter(k, p.result, reach)
}

// judge fails a trial if a part could be shared: with one in the table, or with one that another trial missed.
func (w *walker) judge(k key, source, found unsafe.Pointer) {
	if found == source {
		w.metOwnPart = true
	} else if found != nil || !w.hasFailed && w.index.wasMissedElsewhere(k, source) {
		w.hasFailed = true
	}
}

func (w *walker) enteredSlot(p unsafe.Pointer) *uintptr {
	return &w.entered[uint32(uintptr(p))*0x9e3779b1>>26]
}

func (w *walker) use(found unsafe.Pointer, m *mark, source unsafe.Pointer, size uintptr) {
	if found != source {
		w.saved += int64(size)
	}
	if !m.isFull() && *w.enteredSlot(found) != uintptr(found) && m.countUse() {
		w.firstUses++
	}
}

func (w *walker) enter(k key, p unsafe.Pointer, reach uint64) {
	*w.enteredSlot(p) = uintptr(p)
	w.held += w.index.enter(k, p, uint32(reach))
	if w.misses++; w.misses >= 256 || w.held > w.table.maxBytes/16 {
		w.settle()
	}
}
