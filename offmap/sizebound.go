package offmap

import "github.com/memyard/memyard/internal/engine/pages"

const (
	// mostIndexBytes is what an entry takes of a bucket that has just split, and of the directory.
	mostIndexBytes = 22

	// A heap rounds a block up by at most a quarter, and has some memory of its own.
	largeRoundingShare = 4
	heapOverhead       = 1 << 20
)

// A sizeBound adds up the most memory that setAll can need for some entries.
type sizeBound struct {
	set     *shardSet
	entries []int64 // by shard
	cells   []pages.CellBound
	large   int64
}

func newSizeBound(set *shardSet) *sizeBound {
	return &sizeBound{set: set, entries: make([]int64, len(set.shards)), cells: make([]pages.CellBound, len(set.shards))}
}

func (b *sizeBound) add(key, value []byte) {
	s, hash := b.set.locate(key)
	if s.has(hash, key, value) {
		return
	}
	i, cellSize := b.set.shardIndex(hash), largeEntrySize
	if fitsCell(len(key), len(value)) {
		cellSize = headerSize + len(key) + len(value)
	} else {
		size := int64(len(key)) + int64(len(value))
		b.large += size + size/largeRoundingShare
	}
	b.entries[i]++
	b.cells[i].Add(cellSize)
}

func (b *sizeBound) bytes() (sum int64) {
	const page = pages.CellPageSize
	granule := int64(b.set.memory.pool.GranuleSize())
	for i, added := range b.entries {
		if added == 0 {
			continue
		}
		had, _ := b.set.shards[i].count()
		// Each link that is merged may split a bucket, until all have split.
		merging := min(min(added, int64(had))*page, (added+int64(had))*mostIndexBytes)
		sum += b.cells[i].Bytes() + added*mostIndexBytes + merging + 2*page // a split holds three pages for two
	}
	if b.large > 0 {
		sum += b.large + heapOverhead + granule
	}
	if sum > 0 {
		sum += granule
	}
	return sum
}
