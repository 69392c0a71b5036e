package hashtable

import (
	"math/rand/v2"
	"testing"
)

// newHashes returns a table whose slots are their own hashes.
func newHashes(t *testing.T, count int, random *rand.Rand) *Table[uint64] {
	table := newTable(t, func(slot *uint64, bits int) uint64 { return *slot &^ (^uint64(0) >> bits) })
	for range count {
		hash := random.Uint64()
		insert(t, table, hash, hash)
	}
	return table
}

func remove(table *Table[uint64], hash uint64) {
	table.Remove(hash, func(slot *uint64) bool { return *slot == hash })
}

func first(table *Table[uint64]) (hash uint64) {
	table.Walk(func(slot *uint64) bool { hash = *slot; return false })
	return hash
}

// A walk's work before its first slot is the empty buckets that it crosses.
func TestDrainingByTheFirstSlotCrossesFewBuckets(t *testing.T) {
	const count = 100_000
	table, crossed := newHashes(t, count, rand.New(rand.NewPCG(1, 2))), 0
	for table.Len() > 0 {
		hash := first(table)
		start, _ := table.entriesOf(table.walkStart())
		crossed += (table.entryAt(position(hash)) - start) & (len(table.directory) - 1)
		remove(table, hash)
	}
	if crossed > 2*count {
		t.Errorf("%d removals crossed %d directory entries", count, crossed)
	}
}

func TestRoundVisitsEachLastingSlotOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, count := range []int{1, 30, 700, 20_000} {
		table, visits := newHashes(t, count, random), map[uint64]int{}
		table.Walk(func(slot *uint64) bool { visits[*slot] = 0; return true })
		var passing []uint64
		round := NewRound(random.Uint64())
		for step, more := 0, true; more; step++ {
			visited := 0
			more = table.Step(&round, func(slot *uint64) {
				visited++
				visits[*slot]++
			})
			if step == 0 && visited > 40 {
				t.Errorf("the first step in %d slots visits %d", count, visited)
			}
			for _, hash := range passing {
				remove(table, hash)
				table.Merge(hash)
				delete(visits, hash)
			}
			passing = passing[:0]
			for more && step%2 == 0 && len(passing) < 3000 {
				hash := random.Uint64()
				insert(t, table, hash, hash)
				passing = append(passing, hash)
			}
		}
		for hash, n := range visits {
			if n != 1 {
				t.Fatalf("of %d slots, %x is visited %d times", count, hash, n)
			}
		}
	}
}

// A map that is cleared and then restored from its own file gets its hashes in this order.
func TestHashesInOrderFillBucketsAndNotTheStash(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	old, table := newHashes(t, 50_000, random), newHashes(t, 0, random)
	old.Walk(func(slot *uint64) bool {
		insert(t, table, *slot, *slot)
		return len(table.stash) == 0
	})
	if len(table.stash) > 0 || table.depth > old.depth || table.pool.Stats().Committed > 2*old.pool.Stats().Committed {
		t.Errorf("%d groups are stashed, and the depth went from %d to %d", len(table.stash), old.depth, table.depth)
	}
}
