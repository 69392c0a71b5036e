package intern

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/memyard/memyard/internal/engine/layout"
)

// mostInLevel is few enough for the sets of a level to stay in the cache.
const mostInLevel = 128

// putInOrder is Kahn's algorithm: a part gets its place once all that refer to it have theirs. So a
// cycle never does, nor does a pinned part, nor anything that those lead to.
func (w *walker) putInOrder() {
	w.pinOverlapping()
	w.pinReachableFromUnread()
	w.order = append(w.order, 0)
	for i, levelEnd := 0, 0; i < len(w.order); i++ { // the order grows as it is read
		if i == levelEnd {
			w.levels, levelEnd = append(w.levels, i), min(len(w.order), i+mostInLevel)
		}
		p := &w.parts[w.order[i]]
		for _, r := range w.refs[p.firstRef:p.endRef] {
			if r.target < 0 {
				continue
			}
			if w.parts[r.target].waiting--; w.parts[r.target].isFree() {
				w.order = append(w.order, r.target)
			}
		}
	}
}

// A span is where a part lies. One of the root stands for what a kept pointer leads to.
type span struct {
	start, end uintptr
	part       int
}

// listSpans lists the parts that a reference may lead into.
func (w *walker) listSpans() {
	w.spans = append(w.spans[:0], w.kept...)
	for i := 1; i < len(w.parts); i++ {
		if p := &w.parts[i]; p.kind == valuesPart || p.kind == textPart {
			w.spans = append(w.spans, span{p.source, p.source + p.size(), i})
		}
	}
}

func (w *walker) sortSpans() {
	slices.SortFunc(w.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
}

// mayOverlap spares most values the sort. It compares only the spans that touch the same block of
// memory, and gives up if there are many.
func (w *walker) mayOverlap() bool {
	const blockBits = 10
	var heads [256]uint8 // of a chain of links for each hash of a block; link 0 ends it
	var links [256]struct{ span, next uint8 }
	last := uint8(0)
	for i, s := range w.spans {
		for block := s.start >> blockBits; block <= (s.end-1)>>blockBits; block++ {
			head := &heads[uint32(block)*0x9e3779b1>>24]
			for link := *head; link != 0; link = links[link].next {
				if other := &w.spans[links[link].span]; max(s.start, other.start) < min(s.end, other.end) && s.part+other.part != 0 {
					return true
				}
			}
			if last++; last == 0 {
				return true
			}
			links[last].span, links[last].next, *head = uint8(i), *head, last
		}
	}
	return false
}

// pinOverlapping pins such parts as a slice and a pointer to one of its elements. Their copies would lie apart.
func (w *walker) pinOverlapping() {
	if w.listSpans(); !w.mayOverlap() {
		return
	}
	w.sortSpans()
	end, reachesEnd := uintptr(0), 0
	for _, s := range w.spans {
		if s.start < end {
			w.parts[s.part].waiting++
			w.parts[reachesEnd].waiting++
		}
		if s.end > end {
			end, reachesEnd = s.end, s.part
		}
	}
}

// overlappingBytes returns how many bytes with pointers the parts so far have more than once.
func (w *walker) overlappingBytes() (repeated uint64) {
	w.listSpans()
	w.sortSpans()
	end := uintptr(0)
	for _, s := range w.spans {
		if p := &w.parts[s.part]; s.part != 0 && p.layout.HasPointers {
			repeated += uint64(min(max(end, s.start)-s.start, p.size()))
			end = max(end, s.end)
		}
	}
	return repeated
}

// pinReachableFromUnread pins what a weak pointer may point to, and the structs that something
// behind a lock may, as a cache does to its owner. Only the types can tell.
func (w *walker) pinReachableFromUnread() {
	for _, unread := range w.unread {
		reachable := unread.Reachable()
		for i := 1; i < len(w.parts); i++ {
			p := &w.parts[i]
			if p.kind == valuesPart && (p.layout == unread && p.via.Kind == layout.Pointer || reachable[p.layout] && p.layout.Type.Kind() == reflect.Struct) {
				p.waiting++
			}
		}
	}
}
