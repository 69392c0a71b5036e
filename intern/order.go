package intern

import (
	"cmp"
	"reflect"
	"slices"
)

// putInOrder is Kahn's algorithm: a part gets its place once all that refer to it have theirs. So a
// cycle never does, nor does a pinned part, nor anything that those lead to.
func (w *walker) putInOrder() {
	w.pinOverlapping()
	w.pinReachableFromUnread()
	w.order = append(w.order, 0)
	for i := 0; i < len(w.order); i++ { //nolint:intrange // the order grows as it is read
		p := &w.parts[w.order[i]]
		for _, r := range w.refs[p.firstRef:p.endRef] {
			if r.target == shortText {
				continue
			}
			if w.parts[r.target].waiting--; w.parts[r.target].isFree() {
				w.order = append(w.order, r.target)
			}
		}
	}
}

// A span is where a part starts. One of the root stands for a byte that a kept pointer leads to.
type span struct {
	start uintptr
	part  int
}

func (w *walker) sizeOf(s span) uintptr {
	if s.part == 0 {
		return 1
	}
	return w.parts[s.part].size()
}

// sortSpans lists the parts that a reference may lead into, by their address.
func (w *walker) sortSpans() {
	w.spans = w.spans[:0]
	for _, target := range w.kept {
		w.spans = append(w.spans, span{target, 0})
	}
	for i := 1; i < len(w.parts); i++ {
		if p := &w.parts[i]; p.kind == valuesPart || p.kind == textPart {
			w.spans = append(w.spans, span{uintptr(p.source), i})
		}
	}
	// Most values have a few dozen, for which calling a comparison costs more than moving them.
	const mostInserted = 128
	if len(w.spans) > mostInserted {
		slices.SortFunc(w.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
		return
	}
	for i, s := range w.spans {
		for ; i > 0 && w.spans[i-1].start > s.start; i-- {
			w.spans[i] = w.spans[i-1]
		}
		w.spans[i] = s
	}
}

// pinOverlapping pins such parts as a slice and a pointer to one of its elements. Their copies would lie apart.
func (w *walker) pinOverlapping() {
	w.sortSpans()
	end, reachesEnd := uintptr(0), 0
	for _, s := range w.spans {
		if s.start < end {
			w.parts[s.part].waiting++
			w.parts[reachesEnd].waiting++
		}
		if own := s.start + w.sizeOf(s); own > end {
			end, reachesEnd = own, s.part
		}
	}
}

// overlappingBytes returns how many bytes with pointers the parts so far have more than once.
func (w *walker) overlappingBytes() (repeated uint64) {
	w.sortSpans()
	end := uintptr(0)
	for _, s := range w.spans {
		if p := &w.parts[s.part]; s.part != 0 && p.layout.HasPointers {
			repeated += uint64(min(max(end, s.start)-s.start, p.size()))
			end = max(end, s.start+p.size())
		}
	}
	return repeated
}

// pinReachableFromUnread pins the structs that something behind a lock may point to, as a cache
// does to its owner. Only the types can tell.
func (w *walker) pinReachableFromUnread() {
	for _, unread := range w.unread {
		reachable := unread.Reachable()
		for i := 1; i < len(w.parts); i++ {
			if p := &w.parts[i]; p.kind == valuesPart && reachable[p.layout] && p.layout.Type.Kind() == reflect.Struct {
				p.waiting++
			}
		}
	}
}
