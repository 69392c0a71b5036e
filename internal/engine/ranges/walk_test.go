package ranges

import (
	"math/rand/v2"
	"testing"
)

func TestStreamThatCutsHeadersNeedsNoTrie(t *testing.T) {
	var b Books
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

// everyOtherFree returns books with a hole at each even position below 2*holes, made
// without a lookup.
func everyOtherFree(holes int64) *Books {
	b := new(Books)
	b.Init(1 << 30)
	b.Take(2 * holes)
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
