package frozen

import (
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Both walks spend most of their time waiting for memory, one pointer after another.
// So before a batch of tasks is visited, it is gone over in stages. Each stage reads
// what the one before asked for and asks for the next, and the waits overlap.

const (
	cacheLine   = 64
	valuesAhead = 8
)

func (m *marker) prefetchBatch(batch []task) {
	hasMaps := false
	for i := range batch {
		t := &batch[i]
		if t.layout.role != ofMap {
			prefetchLines(t.src, uintptr(t.count)*t.layout.size)
		} else if t.layout.table != nil && t.layout.isFollowed {
			hasMaps = true
			xunsafe.Prefetch(t.src)
		}
	}
	for i := range batch {
		if t := &batch[i]; t.layout.role == ofMap && t.layout.table != nil {
			prefetchLines(t.layout.table.SmallMapEntries(t.source()))
		} else if t.layout.role != ofMap && t.layout.isFollowed {
			for j := range uintptr(min(t.count, valuesAhead)) {
				m.prefetchTargets(t.layout, unsafe.Add(t.source(), j*t.layout.size))
			}
		}
	}
	for i := 0; hasMaps && i < len(batch); i++ {
		if t := &batch[i]; t.layout.role == ofMap && t.layout.table != nil && xunsafe.MapLen(t.source()) <= xunsafe.GroupSlots {
			m.prefetchEntries(sourceMap{layout: t.layout, header: t.source()}, 0)
		}
	}
}

// prefetchLines asks for the first few lines. The processor finds the rest of a long range by itself.
func prefetchLines(addr, size uintptr) {
	for at := addr &^ (cacheLine - 1); at < addr+min(size, 4*cacheLine); at += cacheLine {
		xunsafe.Prefetch(at)
	}
}

// prefetchAhead goes on through a slice whose first values the batch has covered.
func (m *marker) prefetchAhead(l *layout, values unsafe.Pointer, i uintptr, count int) {
	if i += valuesAhead; i < uintptr(count) {
		m.prefetchTargets(l, unsafe.Add(values, i*l.size))
	}
}

// prefetchPart is for a part of a large map, just before it is visited.
func (m *marker) prefetchPart(source sourceMap, part int) {
	if source.order != nil {
		source.each(part, func(key, elem unsafe.Pointer) {
			xunsafe.Prefetch(uintptr(key))
			xunsafe.Prefetch(uintptr(elem))
		})
	}
	if source.table != nil && source.isFollowed && source.len() > xunsafe.GroupSlots {
		m.prefetchEntries(source, part)
	}
}

func (m *marker) prefetchEntries(source sourceMap, part int) {
	source.each(part, func(key, elem unsafe.Pointer) {
		m.prefetchTargets(source.key, key)
		m.prefetchTargets(source.elem, elem)
	})
}

// prefetchTargets asks for what a visit of a value reads at once: the marks of all that
// it points to, the bytes of its strings and the headers of its maps.
func (m *marker) prefetchTargets(l *layout, value unsafe.Pointer) {
	for i := range l.ops {
		o := &l.ops[i]
		if o.kind > opMap {
			continue
		}
		target := *(*uintptr)(o.at(value))
		if target == 0 || o.kind == opString && target/cacheLine == m.lastPrefetched {
			continue
		}
		if o.kind == opString || o.kind == opMap {
			m.lastPrefetched = target / cacheLine
			xunsafe.Prefetch(target)
		}
		// Most very short strings are words, which have no marks.
		if o.kind != opString || len(*(*string)(o.at(value))) > 8 {
			m.prefetchMarks(target)
		}
	}
}

func (m *marker) prefetchMarks(addr uintptr) {
	if s := m.recentSheet(addr); s != nil {
		xunsafe.Prefetch(uintptr(unsafe.Pointer(s.lineAt(addr))))
	}
}
