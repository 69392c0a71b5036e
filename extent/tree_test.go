package extent

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// checkTrees checks the links, order and balance of a's trees, and returns the
// greatest height.
func checkTrees(t *testing.T, a Allocator) int {
	switch a := a.(type) {
	case *FirstFit:
		return checkTreap(t, &a.holes.list, &a.treap)
	case *BestFit:
		return max(checkAVL(t, &a.holes.list), checkAVL(t, &a.sizes.bySize))
	case *Buddy:
		return max(checkTreap(t, &a.holes.list, &a.treap), checkAVL(t, &a.blocks.list))
	}
	return 0
}

func checkList(t *testing.T, l *list, isSound func(id int32, tilt int) bool) int {
	var all []pair
	var height func(id, parent int32) int
	height = func(id, parent int32) int {
		if id == 0 {
			return 0
		}
		n, p := l.nodes[id], l.pages[id]
		low := height(n.child[left], id)
		labelled := n.lowest == p[0] || len(all) == 0 && n.lowest == pair{}
		padded := !slices.ContainsFunc(p[n.count:], func(p pair) bool { return p != none })
		all = append(all, p[:n.count]...)
		high := height(n.child[right], id)
		if n.count == 0 || !labelled || !padded || n.parent != parent || !isSound(id, high-low) {
			t.Fatalf("node %d is wrong: %+v with %v", id, n, p)
		}
		return 1 + max(low, high)
	}
	result := height(l.root(), 0)
	if all[0] != none || !slices.IsSortedFunc(all[1:], func(p, q pair) int { return p.above(q) - q.above(p) }) {
		t.Fatalf("the list is out of order: %v", all)
	}
	return result
}

func checkAVL(t *testing.T, l *list) int {
	return checkList(t, l, func(id int32, tilt int) bool { return int(l.nodes[id].rank) == tilt && tilt*tilt <= 1 })
}

func checkTreap(t *testing.T, l *list, tr *treap) int {
	return checkList(t, l, func(id int32, _ int) bool {
		n := l.nodes[id]
		var want room
		for _, hole := range l.pages[id] {
			want.own = max(want.own, tr.roomIn(hole))
		}
		for side, child := range n.child {
			if child != 0 {
				want.below[side] = tr.rooms[child].most()
			}
		}
		return tr.rooms[id] == want && (n.parent == 0 || n.rank <= l.nodes[n.parent].rank)
	})
}

// The model's spaces are too small to split and join many pages.
func TestPagesSplitAndJoin(t *testing.T) {
	forEachKind(t, func(t *testing.T, open func(int64) Allocator) {
		const count = 8000
		a, rng := open(1<<30), rand.New(rand.NewPCG(3, 4))
		for range 2 {
			var live []interval
			for range count {
				size := 1 + rng.Int64N(200)
				live = append(live, interval{mustAlloc(t, a, size), size})
			}
			rng.Shuffle(count, func(i, j int) { live[i], live[j] = live[j], live[i] })
			for step := 0; len(live) > 0; step++ {
				must(t, a.Free(live[0].offset, live[0].size))
				live = live[1:]
				if size := 1 + rng.Int64N(200); rng.IntN(3) == 0 {
					live = append(live, interval{mustAlloc(t, a, size), size})
				}
				if step%200 == 0 {
					checkTrees(t, a)
				}
			}
			if height := checkTrees(t, a); height > 1 || !slices.Equal(freeRanges(a), []interval{{0, 1 << 30}}) {
				t.Fatalf("a tree is %d deep, and %v is free", height, freeRanges(a))
			}
		}
	})
}

func TestNoOrderMakesATreeDeep(t *testing.T) {
	const count = 1 << 13
	forEachKind(t, func(t *testing.T, open func(int64) Allocator) {
		for name, nth := range map[string]func(i int64) int64{
			"ascending":  func(i int64) int64 { return i },
			"descending": func(i int64) int64 { return count - 1 - i },
			"inwards":    func(i int64) int64 { return i/2 + i%2*(count-1-i/2*2) },
		} {
			a := open(1 << 60)
			for range 2 * count {
				a.Alloc(64)
			}
			for i := range int64(count) {
				must(t, a.Free(128*nth(i), 64))
			}
			// A treap of this size is about 20 deep, and over 64 with a chance below 1e-10.
			if height := checkTrees(t, a); height > 64 {
				t.Errorf("%s: %d equal holes make a tree %d deep", name, count, height)
			}
			if offset := mustAlloc(t, a, 128); offset != 128*count {
				t.Errorf("%s: a request that only the tail fits is at %d", name, offset)
			}
		}
	})
}
