package frozen

import (
	"cmp"
	"math/bits"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A graph is what a scan found out about a value: how much room a copy needs, and
// which memory has more than one reference. The second walk follows every other
// reference as in a tree, with no table to look in.
type graph struct {
	*schema
	root       unsafe.Pointer
	marks      *marks
	boxes      boxSet
	orders     sync.Map // the header of a large map to its sourceMap.order
	vocabulary atomic.Pointer[vocabulary]

	// These are set when the scan ends.
	byID    []*layout
	extents []extent // in order of address
	cost    costs    // at least what a copy takes
}

// An extent is the union of references that overlap, such as a slice and pointers to
// its elements. It is copied as one piece, so they overlap in the copy too.
type extent struct {
	copyAt place
	addr   uintptr
	size   uintptr // in bytes; xunsafe.WordSize for a map
	layout uint32  // the id of the outermost type, of which it is an array
	isRaw  bool    // it is no such array, but has no pointers either
}

// A place is where something shared has been copied to: its address, or its number in a file.
type place struct{ atomic.Uintptr }

// claim returns the place, or 0 if the caller is the one that must now set it. It
// stops waiting for another worker once one has failed.
func (p *place) claim(failed *atomic.Bool) uintptr {
	const claimed = 1
	for {
		if at := p.Load(); at > claimed {
			return at
		} else if at == 0 && p.CompareAndSwap(0, claimed) {
			return 0
		}
		if failed.Load() {
			failChanged()
		}
		runtime.Gosched()
	}
}

// costs are bytes of the two areas of an image.
type costs struct{ readOnly, writable uint64 }

func (c *costs) add(l *layout, n uintptr) {
	if l.isWritable {
		c.writable += l.cost(n)
	} else {
		c.readOnly += l.cost(n)
	}
}

func (c costs) plus(other costs) costs {
	return costs{c.readOnly + other.readOnly, c.writable + other.writable}
}

func (c costs) total() uint64 { return c.readOnly + c.writable }

// isRootPointer reports whether p is the caller's own argument. What that points to
// is copied even if it is a package's variable, or Copy(&catalogue) would do nothing.
func (g *graph) isRootPointer(p unsafe.Pointer) bool {
	if g.schema.root.typ.Kind() == reflect.Interface {
		return p == unsafe.Pointer(&(*xunsafe.Interface)(g.root).Data)
	}
	return p == g.root && g.schema.root.typ.Kind() == reflect.Pointer
}

// bytesOf returns the size of what r covers in the marks.
func (g *graph) bytesOf(r ref) uintptr {
	if g.byID[r.layoutID()].role == ofMap {
		return xunsafe.WordSize
	}
	return r.size()
}

// findExtents adds up the references that are alone, and merges the others.
func (g *graph) findExtents(scanners []*scanner) {
	g.byID = g.schema.byID()
	var chunks [][]ref
	for _, w := range scanners {
		chunks = append(chunks, w.log.chunks()...)
	}
	defer clear(chunks) // they are about to be unmapped
	inParallel(len(chunks), len(scanners), func(worker, i int) { chunks[i] = scanners[worker].keepShared(chunks[i]) })
	for _, w := range scanners {
		g.cost = g.cost.plus(w.cost)
	}
	g.merge(sortRefs(chunks, len(scanners)), &scanners[0].marker)
}

func (w *scanner) keepShared(refs []ref) []ref {
	shared := refs[:0]
	for i, r := range refs {
		if ahead := i + 16; ahead < len(refs) {
			w.prefetchMarks(refs[ahead].addr)
		}
		if w.isShared(r.addr, w.graph.bytesOf(r)) {
			shared = append(shared, r)
		} else {
			w.cost.add(w.graph.byID[r.layoutID()], r.size())
		}
	}
	return shared
}

// overlapping returns how many of the sorted refs form the first extent, and its end.
func (g *graph) overlapping(refs []ref) (n int, end uintptr) {
	for end = refs[0].addr + 1; n < len(refs) && refs[n].addr < end; n++ {
		end = max(end, refs[n].addr+g.bytesOf(refs[n]))
	}
	return n, end
}

func (g *graph) merge(refs []ref, m *marker) {
	count := 0
	for rest := refs; len(rest) > 0; count++ {
		n, _ := g.overlapping(rest)
		rest = rest[n:]
	}
	g.extents = make([]extent, count)
	for i := range g.extents {
		n, end := g.overlapping(refs)
		e := &g.extents[i]
		e.addr, e.size = refs[0].addr, end-refs[0].addr
		g.chooseLayout(e, refs[:n])
		if l := g.byID[e.layout]; l.role == ofMap {
			g.cost.add(l, refs[0].size())
		} else {
			g.cost.add(l, e.size+e.skew(l))
		}
		m.noteExtent(e, i)
		refs = refs[n:]
	}
}

// chooseLayout finds the type that holds all the others. In safe Go, references
// overlap only by one lying inside another or by being slices of one array.
func (g *graph) chooseLayout(e *extent, refs []ref) {
	outer, l := refs[0], g.byID[refs[0].layoutID()]
	anyPointers := l.hasPointers
	for _, r := range refs[1:] {
		other := g.byID[r.layoutID()]
		anyPointers = anyPointers || other.hasPointers
		if cmp.Or(cmp.Compare(other.size, l.size), cmp.Compare(other.nesting, l.nesting)) > 0 {
			outer, l = r, other
		}
		if other.role == ofMap || l.role == ofMap {
			failChanged()
		}
	}
	e.layout = l.id
	e.isRaw = (outer.addr-e.addr)%l.size != 0 || e.size%l.size != 0
	if anyPointers && (e.isRaw || !l.hasPointers) {
		failChanged()
	}
}

// skew returns the bytes to leave before the copy, so that all that lies in it
// stays aligned. Only plain bytes can start off a boundary and hold something on one.
func (e *extent) skew(l *layout) uintptr {
	if l.hasPointers || !e.isRaw {
		return 0
	}
	return e.addr % alignment
}

// noteExtent is called for each extent in order.
func (m *marker) noteExtent(e *extent, index int) {
	m.sheetAt(e.addr).lineAt(e.addr).extentStarts |= 1 << (e.addr % lineSize / xunsafe.WordSize)
	for at := e.addr &^ (lineSize - 1); at < e.addr+e.size; at += lineSize {
		if l := m.sheetAt(at).lineAt(at); l.firstExtent == 0 {
			l.firstExtent = index + 1
		}
	}
}

// extentAround returns the extent that holds a range, or nil.
func (g *graph) extentAround(m *marker, addr, size uintptr) *extent {
	l := m.sheetAt(addr).lineAt(addr)
	if l.firstExtent == 0 {
		return nil
	}
	// Of the extents that start in earlier words, all but the last end before addr.
	earlier := bits.OnesCount64(l.extentStarts & (1<<(addr%lineSize/xunsafe.WordSize) - 1))
	for i := l.firstExtent - 1 + max(earlier-1, 0); i < len(g.extents) && g.extents[i].addr <= addr; i++ {
		if e := &g.extents[i]; addr+size <= e.addr+e.size {
			return e
		}
	}
	return nil
}

// extentOf returns the extent of a reference that the scan met, or nil if it is alone.
func (g *graph) extentOf(m *marker, addr, size uintptr) *extent {
	if !m.isShared(addr, size) {
		return nil
	}
	e := g.extentAround(m, addr, size)
	if e == nil {
		failChanged()
	}
	return e
}

// wordOf returns the word that stands for s, or nil.
func (g *graph) wordOf(s string) (w *word) {
	if v := g.vocabulary.Load(); v != nil && len(s) <= longestWord {
		w, _ = v.find(s, false)
	}
	return w
}
