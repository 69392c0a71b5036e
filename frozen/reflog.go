package frozen

import (
	"cmp"
	"maps"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A ref is one reference that a scan met: where it leads, and to what.
type ref struct {
	addr   uintptr
	packed uint64 // the size in bytes, or a map's entries; and the id of the layout
}

const layoutIDBits = 20

func newRef(addr, size uintptr, l *layout) ref {
	return ref{addr, uint64(size)<<layoutIDBits | uint64(l.id)}
}

func (r ref) size() uintptr    { return uintptr(r.packed >> layoutIDBits) }
func (r ref) layoutID() uint64 { return r.packed & (1<<layoutIDBits - 1) }

// A refLog is one worker's refs. Its large chunks are mappings, so they are gone
// before the image is made and never make the collector run.
type refLog struct {
	current  []ref
	full     [][]ref
	mappings [][]byte
}

func (l *refLog) add(r ref) {
	if len(l.current) == cap(l.current) {
		l.grow()
	}
	l.current = append(l.current, r)
}

func (l *refLog) grow() {
	const refSize = int(unsafe.Sizeof(ref{}))
	if len(l.current) > 0 {
		l.full = append(l.full, l.current)
	}
	if n := max(2*cap(l.current), 32); n*refSize < vmem.HugePageSize/2 {
		l.current = make([]ref, 0, n)
		return
	}
	chunk, err := vmem.Reserve(vmem.HugePageSize, vmem.HugePageSize)
	if err == nil {
		l.mappings = append(l.mappings, chunk)
		err = vmem.Commit(chunk)
	}
	if err != nil {
		fail(account.Refused(err))
	}
	vmem.UseHugePages(chunk)
	l.current = xunsafe.Cast[ref](chunk)[:0]
}

func (l *refLog) chunks() [][]ref { return append(l.full, l.current) }

// release ends the log. No slice of its chunks may be left.
func (l *refLog) release() {
	mappings := l.mappings
	*l = refLog{}
	for i, mapping := range mappings {
		mappings[i] = nil
		vmem.Release(mapping)
	}
}

// sortRefs returns the refs in order of address. It deals them out by sheet first,
// which leaves short sorts that fit the cache and can run in parallel.
func sortRefs(chunks [][]ref, workers int) []ref {
	byAddress := func(a, b ref) int { return cmp.Compare(a.addr, b.addr) }
	if workers == 1 && len(chunks) < 8 {
		sorted := slices.Concat(chunks...)
		slices.SortFunc(sorted, byAddress)
		return sorted
	}
	sorted, ends := dealBySheet(chunks)
	inParallel(len(ends)-1, workers, func(_, i int) { slices.SortFunc(sorted[ends[i]:ends[i+1]], byAddress) })
	return sorted
}

// dealBySheet returns the refs in order of their sheets, and 0 followed by the index at
// which each sheet's refs end.
func dealBySheet(chunks [][]ref) (dealt []ref, ends []int) {
	counters := map[uintptr]*int{} // by sheet: its count, and then its next index
	var counter *int
	last := ^uintptr(0)
	counterOf := func(r ref) *int {
		if sheet := r.addr >> sheetBits; sheet != last {
			if last, counter = sheet, counters[sheet]; counter == nil {
				counter = new(int)
				counters[sheet] = counter
			}
		}
		return counter
	}
	for _, chunk := range chunks {
		for _, r := range chunk {
			*counterOf(r)++
		}
	}
	ends = []int{0}
	for _, sheet := range slices.Sorted(maps.Keys(counters)) {
		start := ends[len(ends)-1]
		ends, *counters[sheet] = append(ends, start+*counters[sheet]), start
	}
	dealt = make([]ref, ends[len(ends)-1])
	for _, chunk := range chunks {
		for _, r := range chunk {
			next := counterOf(r)
			dealt[*next] = r
			*next++
		}
	}
	return dealt, ends
}
