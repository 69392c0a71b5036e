package walk

import (
	"cmp"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Region is the union of references that overlap, such as a slice and pointers to its
// elements. It is copied as one piece, so they overlap in the copy too.
type Region struct {
	// CopyAt is 0 until the second walk sets it: to the address of the copy, or its number in a file.
	CopyAt uintptr

	Size   uintptr // in bytes; a word for a map
	key    key
	layout uint32 // the ID of the outermost type, of which it is an array
	order  uint32 // see cycles
	IsRaw  bool   // it is no such array, but has no pointers either

	isGuarded bool
	in        image.Destination
}

// Start returns the address of the original.
func (r *Region) Start() unsafe.Pointer { return xunsafe.Pointer(r.key.address()) }

// Text returns a region of strings as one.
func (r *Region) Text() string { return unsafe.String((*byte)(r.Start()), r.Size) }

// LayoutOf returns the type of which a region is an array.
func (g *Graph) LayoutOf(r *Region) *layout.Layout { return g.byID[r.layout] }

// regionsInStrip has the words of a strip in which a region starts, and 1 more than the
// index of the first region that reaches into the strip.
type regionsInStrip struct {
	starts uint64
	first  int
}

// findRegions sorts the references that may overlap, and joins those that do.
func (g *Graph) findRegions() {
	defer g.log.release()
	count := 0
	for refs := range g.log.all() {
		for i, r := range refs {
			if k, size := markedPart(r.key, r.size()); g.isShared(g.sheetAt(k), k, size) {
				count++
			} else {
				refs[i].packed = 0
			}
		}
	}
	if count < 2 {
		return
	}
	scratch := image.NewScratch(uint64(count) * uint64(refSize))
	defer scratch.Release()
	shared := xunsafe.Cast[ref](scratch.Bytes())[:0]
	for refs := range g.log.all() {
		for _, r := range refs {
			if r.packed != 0 {
				shared = append(shared, r)
			}
		}
	}
	g.log.release()
	slices.SortFunc(shared, func(a, b ref) int { return cmp.Compare(a.key, b.key) })
	g.byID = g.Schema.ByID()
	g.join(shared)
}

// overlapping returns how many of the sorted refs form the first region, and its end.
func overlapping(refs []ref) (n int, end key) {
	for end = refs[0].key + 1; n < len(refs) && refs[n].key < end; n++ {
		end = max(end, refs[n].end())
	}
	return n, end
}

func (g *Graph) join(refs []ref) {
	count := 0
	for rest := refs; len(rest) > 0; {
		n, _ := overlapping(rest)
		if rest = rest[n:]; n > 1 {
			count++
		}
	}
	g.regions = make([]Region, 0, count)
	for len(refs) > 0 {
		n, end := overlapping(refs)
		if n > 1 {
			r := Region{key: refs[0].key, Size: uintptr(end - refs[0].key)}
			g.chooseLayout(&r, refs[:n])
			g.placeRegion(&r, refs[:n])
			g.findDropped(&r, refs[:n])
			g.addRegion(r)
		}
		refs = refs[n:]
	}
}

// chooseLayout finds the type that holds all the others. In safe Go, references
// overlap only by one lying inside another or by being slices of one array.
func (g *Graph) chooseLayout(r *Region, refs []ref) {
	outer, l := refs[0], g.byID[refs[0].layoutID()]
	anyPointers := l.HasPointers
	for _, other := range refs[1:] {
		m := g.byID[other.layoutID()]
		if anyPointers = anyPointers || m.HasPointers; m.Role != l.Role {
			FailChanged()
		}
		if cmp.Or(cmp.Compare(m.Size, l.Size), cmp.Compare(m.Nesting, l.Nesting)) > 0 {
			outer, l = other, m
		}
	}
	r.layout = l.ID
	r.IsRaw = uintptr(outer.key-r.key)%l.Size != 0 || r.Size%l.Size != 0
	if anyPointers && (r.IsRaw || !l.HasPointers) {
		FailChanged()
	}
}

// placeRegion ties together the types that a region is seen as, since it has one destination.
func (g *Graph) placeRegion(r *Region, refs []ref) {
	if g.placement == nil || r.key.space() == textSpace {
		return
	}
	outer := g.LayoutOf(r)
	r.isGuarded = slices.ContainsFunc(refs, ref.isGuarded)
	for _, other := range refs {
		switch l := g.byID[other.layoutID()]; {
		case other.isGuarded():
		case r.isGuarded:
			g.placement.Exclude(l, becauseSharedWithGuarded)
		case l != outer:
			g.placement.NoteReference(l, outer)
			g.placement.NoteReference(outer, l)
		}
	}
}

const becauseSharedWithGuarded = "one of its type also lies where it may be written to"

// findDropped notes the dropped fields of a region that a reference leads into.
func (g *Graph) findDropped(r *Region, refs []ref) {
	outer := g.LayoutOf(r)
	for i := 0; outer.HasDropped && !r.IsRaw && i < len(refs); i++ {
		offset := uintptr(refs[i].key-r.key) % outer.Size
		start, size := outer.DroppedAround(offset)
		field := newRef(refs[i].key-key(offset-start), size, outer, false)
		if size > 0 && refs[i].end() <= field.end() && !isAllDropped(g.byID[refs[i].layoutID()]) {
			g.found.dropped = append(g.found.dropped, field)
		}
	}
}

// isAllDropped tells a struct that is no larger than its dropped field from what lies in that field.
func isAllDropped(l *layout.Layout) bool {
	_, size := l.DroppedAround(0)
	return size == l.Size
}

// keyOf returns the key of a reference to values.
func (g *Graph) keyOf(l *layout.Layout, p unsafe.Pointer, size uintptr) key {
	if len(g.dropped) == 0 {
		return key(uintptr(p))
	}
	return g.keyBesideDropped(l, key(uintptr(p)), size)
}

func (g *Graph) keyBesideDropped(l *layout.Layout, k key, size uintptr) key {
	at, _ := slices.BinarySearchFunc(g.dropped, k+1, func(field ref, k key) int { return cmp.Compare(field.key, k) })
	if at > 0 && k+key(size) <= g.dropped[at-1].end() && !isAllDropped(l) {
		return k + droppedSpace
	}
	return k
}

// markedPart leaves out the ends of a string. Strings lie side by side at any address, and
// would all seem to share their first and last words.
func markedPart(k key, size uintptr) (key, uintptr) {
	if k.space() == textSpace {
		return k + wordSize, size - 2*xunsafe.WordSize
	}
	return k, size
}

func (g *Graph) addRegion(r Region) {
	g.regions = append(g.regions, r)
	for at := r.key &^ (stripSize - 1); at < r.key+key(r.Size); at += stripSize {
		s := g.sheetAt(at)
		if s.regions == nil {
			s.regions = new([len(s.strips)]regionsInStrip)
		}
		in := &s.regions[stripOf(at)]
		if in.first == 0 {
			in.first = len(g.regions)
		}
		if at <= r.key {
			in.starts |= 1 << (r.key % stripSize / wordSize)
		}
	}
}

// regionAround returns the region that holds a range which starts in s, or nil.
func (g *Graph) regionAround(s *sheet, k key, size uintptr) *Region {
	if s.regions == nil || s.regions[stripOf(k)].first == 0 {
		return nil
	}
	// Of the regions that start in earlier words, all but the last end before k.
	in := &s.regions[stripOf(k)]
	earlier := bits.OnesCount64(in.starts & (1<<(k%stripSize/wordSize) - 1))
	for i := in.first - 1 + max(earlier-1, 0); i < len(g.regions) && g.regions[i].key <= k; i++ {
		if r := &g.regions[i]; k+key(size) <= r.key+key(r.Size) {
			return r
		}
	}
	return nil
}

// RegionOf returns the region of a reference that the scan followed, or nil if it is alone.
// The size of a map is a word.
func (g *Graph) RegionOf(l *layout.Layout, p unsafe.Pointer, size uintptr) *Region {
	k := g.keyOf(l, p, size)
	s := g.sheetAt(k)
	if g.isMerged(s, k) || !g.isShared(s, k, size) {
		return nil
	}
	return g.regionAround(s, k, size)
}

// longestUnmarked is the length up to which a string is copied without regard to others that
// overlap it. Its copy is not much larger than its header.
const longestUnmarked = 32

// RegionOfText is RegionOf for a string.
func (g *Graph) RegionOfText(s string) *Region {
	if len(s) <= longestUnmarked {
		return nil
	}
	k := textSpace + key(uintptr(unsafe.Pointer(unsafe.StringData(s))))
	return g.regionAround(g.sheetAt(k), k, uintptr(len(s)))
}

// The runtime lets equal bytes serve as boxes of several types.
type boxKey struct {
	box       unsafe.Pointer
	layout    *layout.Layout
	isGuarded bool
}

// RegionOfBox is RegionOf for the value in an interface. Only CopyAt means anything in the result.
func (g *Graph) RegionOfBox(d *layout.Dynamic, box unsafe.Pointer, isGuarded bool) *Region {
	k := boxSpace + key(uintptr(box))
	if d.IsCopiedEachTime() || g.isMerged(g.sheetAt(k), k) || !g.isShared(g.sheetAt(k), k, 1) {
		return nil
	}
	return g.boxRegion(boxKey{box, d.Layout, isGuarded})
}

func (g *Graph) boxRegion(k boxKey) *Region {
	r := g.boxes[k]
	if r == nil {
		if r = new(Region); g.boxes == nil {
			g.boxes = map[boxKey]*Region{}
		}
		g.boxes[k] = r
	}
	return r
}
