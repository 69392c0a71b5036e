package frozen

import (
	"runtime"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A scanner is one worker of the first walk, which notes every reference in a value.
type scanner struct {
	stack
	marker
	graph *graph
	types typeCache
	log   refLog

	cost       costs // of what is in no log: boxes and words
	shortSeen  int
	recentRefs [64]ref // that are logged and known to be shared
}

// scan finds what the value at root, which must be on the heap, refers to. The caller
// may release the graph's marks when it has done with it.
func scan(s *schema, root unsafe.Pointer) *graph {
	g := &graph{schema: s, root: root, marks: spareMarks.Get().(*marks)}
	var scanners []*scanner
	defer func() {
		for _, w := range scanners {
			w.log.release()
		}
	}()
	hire := func() worker {
		w := &scanner{graph: g, marker: marker{marks: g.marks}}
		scanners = append(scanners, w)
		return w
	}
	first := hire().(*scanner)
	first.scanValue(s.root, root)
	walk(first, runtime.GOMAXPROCS(0), hire)
	g.findExtents(scanners)
	return g
}

func (w *scanner) visit(batch []task) {
	w.prefetchBatch(batch)
	for i := range batch {
		if t := &batch[i]; t.layout.role == ofMap {
			w.scanMap(t)
		} else {
			w.scanValues(t.layout, t.source(), t.count)
		}
	}
}

func (w *scanner) scanValues(l *layout, p unsafe.Pointer, count int) {
	for i := range uintptr(count) {
		w.prefetchAhead(l, p, i, count)
		w.scanValue(l, unsafe.Add(p, i*l.size))
	}
}

func (w *scanner) scanValue(l *layout, value unsafe.Pointer) {
	for _, m := range l.lazyMessages {
		if *(*unsafe.Pointer)(unsafe.Add(value, m.lazyState)) != nil {
			decodeLazyFields(m.typ, unsafe.Add(value, m.offset))
		}
	}
	if !l.isFollowed {
		return
	}
	for i := range l.ops {
		o := &l.ops[i]
		switch p := o.at(value); o.kind {
		case opString:
			w.scanString(*(*string)(p))
		case opSlice:
			if s := (*xunsafe.Slice)(p); s.Len > 0 && o.count > 0 && o.elem.size > 0 {
				// A pointer to a package's variable is kept unless it leads into
				// what is copied, which only extents can tell.
				w.refer(o.elem, uintptr(s.Data), s.Len*o.count, xunsafe.IsPackageVariable(s.Data))
			}
		case opPointer:
			w.scanPointer(o, p)
		case opSelf:
			if *(*uintptr)(p) == uintptr(value) {
				w.refer(l, uintptr(value), 1, true)
			}
		case opMap:
			if m := *(*unsafe.Pointer)(p); m != nil {
				w.referToMap(o.elem, uintptr(m))
			}
		case opInterface:
			w.scanInterface(o, p)
		case opArray:
			if o.elem.isFollowed {
				w.scanValues(o.elem, p, o.count)
			}
		}
	}
}

func (w *scanner) scanString(s string) {
	if len(s) == 0 {
		return
	}
	if len(s) <= longestWord {
		if v := w.graph.vocabulary.Load(); v == nil {
			if w.shortSeen++; w.shortSeen == wordsBeforeVocabulary {
				w.graph.vocabulary.CompareAndSwap(nil, new(vocabulary))
			}
		} else if word, isNew := v.find(s, true); word != nil {
			if isNew {
				w.cost.add(w.graph.bytes, uintptr(len(s)))
			}
			return
		}
	}
	w.refer(w.graph.bytes, uintptr(unsafe.Pointer(unsafe.StringData(s))), len(s), false)
}

func (w *scanner) scanPointer(o *op, p unsafe.Pointer) {
	target := *(*unsafe.Pointer)(p)
	if target == nil || o.count == 0 || o.elem.size == 0 {
		return
	}
	isVariable := w.graph.job != filing && xunsafe.IsPackageVariable(target)
	if !isVariable || w.graph.isRootPointer(p) {
		w.refer(o.elem, uintptr(target), o.count, isVariable)
	}
}

// refer notes a reference to count values, and has those scanned that no other
// reference has covered.
func (w *scanner) refer(l *layout, addr uintptr, count int, needsExtent bool) {
	size := uintptr(count) * l.size
	r := newRef(addr, size, l)
	recent := w.recentRef(addr)
	if *recent == r {
		return
	}
	w.log.add(r)
	if size > mostAlone {
		*recent = r
		w.referToLong(l, addr, size)
		return
	}
	anyNew, anyOld := w.mark(addr, size)
	if needsExtent {
		_, anyOld = w.mark(addr, size)
	}
	if anyOld {
		*recent = r
	}
	if anyNew && l.isFollowed {
		w.push(task{layout: l, src: addr, count: count})
	}
}

func (w *scanner) recentRef(addr uintptr) *ref {
	return &w.recentRefs[uint32(addr>>3)*0x9e3779b1>>26]
}

func (w *scanner) referToLong(l *layout, addr, size uintptr) {
	var first, end uintptr // the run of values that is still to be pushed
	flush := func() {
		if first < end && l.isFollowed {
			w.push(task{layout: l, src: addr + first*l.size, count: int(end - first)})
		}
	}
	w.markLong(addr, size, func(from, to uintptr) {
		if from/l.size > end {
			flush()
			first = from / l.size
		}
		end = (to + l.size - 1) / l.size
	})
	flush()
}

// referToMap marks the first word of the header, which stands for the whole map.
func (w *scanner) referToMap(l *layout, m uintptr) {
	if anyNew, _ := w.mark(m, xunsafe.WordSize); anyNew {
		w.push(task{layout: l, src: m})
	}
	if l.table == nil {
		w.mark(m, xunsafe.WordSize) // an extent is how the image will find its ordinary copy
	}
}

func (w *scanner) scanMap(t *task) {
	l, m := t.layout, w.graph.sourceMap(t.layout, t.source())
	if t.count == 0 {
		w.log.add(newRef(t.src, uintptr(m.len()), l))
		if !l.isFollowed {
			return
		}
		t.count = m.parts()
		w.takeFirst(t)
	}
	w.prefetchPart(m, t.first)
	m.each(t.first, func(key, elem unsafe.Pointer) {
		w.scanValue(l.key, key)
		w.scanValue(l.elem, elem)
		w.effort++
	})
}

func (w *scanner) scanInterface(o *op, p unsafe.Pointer) {
	i := (*xunsafe.Interface)(p)
	if i.Type == nil {
		return
	}
	switch d := w.types.typeAt(w.graph.schema, o, p); {
	case d.whyKept != "" || d.size == 0:
	case d.isDirect:
		w.scanValue(d.layout, unsafe.Pointer(&i.Data))
	case d.isCopiedEachTime():
		w.cost.add(d.layout, d.size)
		w.scanValue(d.layout, i.Data)
	case w.graph.boxes.add(i.Data, d.layout):
		w.cost.add(d.layout, d.size)
		w.push(task{layout: d.layout, src: uintptr(i.Data), count: 1})
	}
}
