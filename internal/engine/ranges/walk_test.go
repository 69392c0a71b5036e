package ranges

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestStreamThatCutsHeadersNeedsNoTrie(t *testing.T) {
	var b FreeList
	b.Init(64 << 20)
	rng := rand.New(rand.NewPCG(1, 1))
	var bodies [1024][2]int64
	for i := range 50_000 {
		oldest, size := &bodies[i%len(bodies)], 64+rng.Int64N(1437)
		if i >= len(bodies) && !b.Extend(oldest[0], oldest[1]) && b.Free(oldest[0], oldest[1]) == 0 {
			t.Fatalf("%v was handed out twice", *oldest)
		}
		start, _ := b.TakeNext(size)
		if b.Free(start, start+12) == 0 {
			t.Fatalf("the header at %d was free", start)
		}
		*oldest = [2]int64{start + 12, start + size}
	}
	if freeHoles(t, &b); len(b.branches) != 0 {
		t.Fatal("a trie was built")
	}
}

// everyOtherFree returns a free list with a hole at each even position below 2*holes, made
// without a lookup.
func everyOtherFree(holes int64) *FreeList {
	b := new(FreeList)
	b.Init(1 << 30)
	b.Take(2 * holes)
	// The shortcut for headers needs records that it can reuse.
	for range holes {
		b.newHole(0, 0, 0, 0)
	}
	for id := int32(len(b.holes)) - 1; id > b.current; id-- {
		b.retire(id)
	}
	for i := range holes {
		b.Free(2*i, 2*i+1)
	}
	return b
}

func TestWalksEndWhenTheyCostMoreThanATrie(t *testing.T) {
	const holes = 500
	b := everyOtherFree(holes)
	for lookups := 0; b.areas[0].root == 0; lookups++ {
		if lookups > stepsForEachHole {
			t.Fatalf("%d lookups each walked %d holes", lookups, holes)
		}
		if b.IsTaken(0, 1) {
			t.Fatal("the lowest hole was not found")
		}
	}
	if got := len(freeHoles(t, b)); got != holes+1 {
		t.Fatalf("%d holes, want %d", got, holes+1)
	}
}

func TestManyHolesGetATrieWithoutALookup(t *testing.T) {
	for holes, wantTrie := range map[int64]bool{mostUnindexed: false, mostUnindexed + 1: true} {
		b := everyOtherFree(holes)
		if freeHoles(t, b); (b.areas[0].root != 0) != wantTrie {
			t.Errorf("with %d holes, having a trie is %v", holes, !wantTrie)
		}
	}
}

// The shortcuts for headers leave the trie and the size lists behind for a while, so
// this mixes them with the calls that rely on both.
func TestHeadersAmongOtherCallsAgreeWithAModel(t *testing.T) {
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 2))
		var b FreeList
		m := model{make([]bool, 40_000), make([]bool, 9000)}
		for id := range m {
			b.AddArea(id, int64(len(m[id])))
		}
		free := func(start, end int64) {
			allTaken := !slices.Contains(m.at(start, end), false)
			if ok := b.Extend(start, end) || b.Free(start, end) > 0; ok != allTaken {
				t.Fatalf("seed %d: freeing [%d, %d) gave %v", seed, start, end, ok)
			}
			if allTaken {
				m.set(start, end, false)
			}
		}
		var bodies [][2]int64
		window, disorder := []int{5, 300, mostUnindexed + 200}[seed%3], []int{3, 50, 1000, 1 << 30}[seed%4]
		for step := range 12_000 {
			if len(bodies) > window {
				if rng.IntN(disorder) == 0 {
					i := rng.IntN(len(bodies))
					bodies[0], bodies[i] = bodies[i], bodies[0]
				}
				free(bodies[0][0], bodies[0][1])
				bodies = bodies[1:]
			}
			size := 3 + rng.Int64N(12)
			start, ok := b.Bump(size)
			if !ok {
				start, ok = b.TakeNext(size)
			}
			if !ok || slices.Contains(m.at(start, start+size), true) {
				t.Fatalf("seed %d: taking %d gave %d, %v", seed, size, start, ok)
			}
			m.set(start, start+size, true)
			free(start, start+2)
			free(start+1, start+3)
			bodies = append(bodies, [2]int64{start + 2, start + size})
			if step%1999 == 0 && !slices.Equal(freeHoles(t, &b), m.freeHoles()) {
				t.Fatalf("seed %d, step %d: the free list differs from the model", seed, step)
			}
		}
	}
}
