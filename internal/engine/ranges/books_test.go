package ranges

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// freeSpans checks every structure against the others and returns the free ranges.
func freeSpans(t *testing.T, b *Books) (all [][2]int64) {
	t.Helper()
	b.settle()
	unlisted := map[int32]bool{}
	for _, r := range b.regions {
		var inOrder []int32
		for id := r.tail; id != 0; id = b.spans[id].prev {
			s := b.spans[id]
			if prev := b.spans[s.prev]; prev.end >= s.start || s.prev != 0 && prev.next != id {
				t.Fatalf("span %+v follows %+v", s, prev)
			}
			if id != r.tail {
				inOrder = append(inOrder, id)
			}
			if s.start < s.end {
				all = append(all, [2]int64{s.start, s.end})
				unlisted[id] = true
			}
		}
		slices.Reverse(inOrder)
		if indexed := indexedSpans(t, b, r.root, r.shift); !slices.Equal(indexed, inOrder) {
			t.Fatalf("the trie holds %v, want %v", indexed, inOrder)
		}
	}
	delete(unlisted, b.current)
	for i, r := range b.rows {
		for j, head := range r.heads {
			if (head != 0) != (r.used>>j&1 == 1) || (r.used != 0) != (b.usedRows>>i&1 == 1) {
				t.Fatalf("the bitmaps are wrong about class %d", i*64+j)
			}
			for id := head; id != 0; id = b.spans[id].listNext {
				if size := b.sizeOf(id); !unlisted[id] || classOf(size) != uint(i*64+j) || size > b.listedBound {
					t.Fatalf("span %+v is in list %d under the bound %d", b.spans[id], i*64+j, b.listedBound)
				}
				delete(unlisted, id)
			}
		}
	}
	if len(unlisted) > 0 {
		t.Fatalf("spans %v are in no size list", unlisted)
	}
	slices.SortFunc(all, func(x, y [2]int64) int { return slices.Compare(x[:], y[:]) })
	return all
}

func indexedSpans(t *testing.T, b *Books, id int32, shift uint8) (spans []int32) {
	if id == 0 {
		return nil
	}
	br := b.branches[id]
	for slot, first := range br.slots {
		if br.used == 0 || (first != 0) != (br.used>>slot&1 == 1) || br.counts[slot] > mostInSlot {
			t.Fatalf("branch %+v is wrong at slot %d", br, slot)
		}
		if first < 0 {
			spans = append(spans, indexedSpans(t, b, -first, shift-branchBits)...)
		}
		for range br.counts[slot] {
			if _, key := b.locate(b.spans[first].end - 1); key>>shift%64 != uint64(slot) {
				t.Fatalf("span %+v is in slot %d at shift %d", b.spans[first], slot, shift)
			}
			spans, first = append(spans, first), b.spans[first].next
		}
	}
	return spans
}

// A model has a flag for each taken position of each region.
type model [][]bool

func (m model) at(start, end int64) []bool {
	return m[start>>RegionBits][start%(1<<RegionBits):][:end-start]
}

func (m model) set(start, end int64, taken bool) {
	flags := m.at(start, end)
	for i := range flags {
		flags[i] = taken
	}
}

func (m model) freeSpans() (all [][2]int64) {
	for id, flags := range m {
		for i, taken := range flags {
			at := int64(id)<<RegionBits + int64(i)
			if last := len(all) - 1; !taken && last >= 0 && all[last][1] == at {
				all[last][1]++
			} else if !taken {
				all = append(all, [2]int64{at, at + 1})
			}
		}
	}
	return all
}

func TestShortcutsAgreeWithAModel(t *testing.T) {
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var b Books
		var m model
		for id := range 3 {
			m = append(m, make([]bool, 500+rng.IntN(5000)))
			b.AddRegion(id, int64(len(m[id])))
		}
		largest := int64(4) << (seed % 6)
		var live [][2]int64
		free := func(start, end int64) {
			allTaken := !slices.Contains(m.at(start, end), false)
			if ok := b.Extend(start, end) || b.Free(start, end) > 0; ok != allTaken {
				t.Fatalf("seed %d: freeing [%d, %d) gave %v", seed, start, end, ok)
			}
			if allTaken {
				m.set(start, end, false)
			}
		}
		for step := range 6000 {
			filling := step/1000%2 == 0
			switch size := 1 + rng.Int64N(largest); {
			case len(live) == 0 || (rng.IntN(4) > 0) == filling:
				start, ok := b.Bump(size)
				if !ok {
					start, ok = b.TakeNext(size)
				}
				if ok && !slices.Contains(m.at(start, start+size), true) {
					m.set(start, start+size, true)
					live = append(live, [2]int64{start, start + size})
				} else if ok || slices.ContainsFunc(m.freeSpans(), func(s [2]int64) bool { return s[1]-s[0] >= size }) {
					t.Fatalf("seed %d: taking %d gave %d, %v", seed, size, start, ok)
				}
			default:
				i := []int{0, 0, len(live) - 1, rng.IntN(len(live))}[rng.IntN(4)]
				start, end := live[i][0], live[i][1]
				if cut := start + size; cut < end {
					live[i][0], end = cut, cut
				} else {
					live = slices.Delete(live, i, i+1)
				}
				free(start, end)
				if rng.IntN(8) == 0 {
					free(start+rng.Int64N(end-start), end)
				}
			}
			if step%97 == 0 && !slices.Equal(freeSpans(t, &b), m.freeSpans()) {
				t.Fatalf("seed %d, step %d: the books differ from the model", seed, step)
			}
		}
	}
}

func TestTrieStaysShallowAndEmpties(t *testing.T) {
	var b Books
	b.Init(1 << 62)
	b.Take(1 << 62)
	var holes []int64
	for shift := 6; shift < 62; shift++ {
		for i := range int64(20) {
			holes = append(holes, 1<<shift+2*i)
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(holes), func(i, j int) { holes[i], holes[j] = holes[j], holes[i] })
	for _, at := range holes {
		b.Free(at, at+1)
	}
	if got := len(freeSpans(t, &b)); got != len(holes) {
		t.Fatalf("%d free ranges, want %d", got, len(holes))
	}
	for _, at := range holes {
		if b.IsTaken(at-1, at+1) || !b.IsTaken(at+1, at+2) || !b.TakeAt(at, at+1) {
			t.Fatalf("the hole at %d was not found", at)
		}
	}
	if len(freeSpans(t, &b)) != 0 || b.regions[0].root != 0 {
		t.Fatal("something is left")
	}
}

func TestStreamKeepsToTheFastPathsAndToWarmMemory(t *testing.T) {
	var b Books
	b.Init(64 << 20)
	rng := rand.New(rand.NewPCG(1, 1))
	var live [1024][2]int64
	const steps = 100_000
	slow, highest := 0, int64(0)
	for i := range steps {
		oldest, size := &live[i%len(live)], 64+rng.Int64N(1437)
		if i >= len(live) && !b.Extend(oldest[0], oldest[1]) {
			if slow++; b.Free(oldest[0], oldest[1]) == 0 {
				t.Fatalf("%v was handed out twice", *oldest)
			}
		}
		start, ok := b.Bump(size)
		if !ok {
			slow++
			start, _ = b.TakeNext(size)
		}
		*oldest, highest = [2]int64{start, start + size}, max(highest, start)
	}
	if holes := len(freeSpans(t, &b)); slow > steps/50 || highest > 2<<20 || holes > 3 {
		t.Fatalf("%d slow calls, %d holes, and the stream reached %d", slow, holes, highest)
	}
}
