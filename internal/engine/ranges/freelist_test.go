package ranges

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// freeHoles verifies the free list and returns the free ranges.
func freeHoles(t *testing.T, b *FreeList) (all [][2]int64) {
	t.Helper()
	b.Verify(func(holds bool, rule string) {
		if !holds {
			t.Fatal("broken rule: ", rule)
		}
	})
	for _, a := range b.areas {
		for id := a.tail; id != 0; id = b.holes[id].prev {
			if h := b.holes[id]; h.start < h.end {
				all = append(all, [2]int64{h.start, h.end})
			}
		}
	}
	slices.SortFunc(all, func(x, y [2]int64) int { return slices.Compare(x[:], y[:]) })
	return all
}

// A model has a flag for each taken position of each area.
type model [][]bool

func (m model) at(start, end int64) []bool {
	return m[start>>AreaBits][start%(1<<AreaBits):][:end-start]
}

func (m model) set(start, end int64, taken bool) {
	flags := m.at(start, end)
	for i := range flags {
		flags[i] = taken
	}
}

func (m model) freeHoles() (all [][2]int64) {
	for id, flags := range m {
		for i, taken := range flags {
			at := int64(id)<<AreaBits + int64(i)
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
		var b FreeList
		var m model
		for id := range 3 {
			m = append(m, make([]bool, 500+rng.IntN(5000)))
			b.AddArea(id, int64(len(m[id])))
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
				} else if ok || slices.ContainsFunc(m.freeHoles(), func(s [2]int64) bool { return s[1]-s[0] >= size }) {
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
			if step%97 == 0 && !slices.Equal(freeHoles(t, &b), m.freeHoles()) {
				t.Fatalf("seed %d, step %d: the free list differs from the model", seed, step)
			}
		}
	}
}

func TestTrieStaysShallowAndEmpties(t *testing.T) {
	var b FreeList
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
	if got := len(freeHoles(t, &b)); got != len(holes) {
		t.Fatalf("%d free ranges, want %d", got, len(holes))
	}
	for _, at := range holes {
		if b.IsTaken(at-1, at+1) || !b.IsTaken(at+1, at+2) || !b.TakeAt(at, at+1) {
			t.Fatalf("the hole at %d was not found", at)
		}
	}
	if len(freeHoles(t, &b)) != 0 || b.areas[0].root != 0 {
		t.Fatal("something is left")
	}
}

func TestStreamKeepsToTheFastPathsAndToWarmMemory(t *testing.T) {
	var b FreeList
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
	if holes := len(freeHoles(t, &b)); slow > steps/50 || highest > 2<<20 || holes > 3 {
		t.Fatalf("%d slow calls, %d holes, and the stream reached %d", slow, holes, highest)
	}
}
