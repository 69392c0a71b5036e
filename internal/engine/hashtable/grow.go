package hashtable

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// Grow splits buckets ahead of need, so that n > 0 more slots seldom cause a split.
// No merge undoes that until Shrink or Reset. After an error the table has the same
// slots and no more pages than before.
func (t *Table[S]) Grow(n int) error {
	// Hashes spread unevenly, so the average bucket is left an eighth short of a split.
	buckets := (uint64(t.count)+uint64(n)-1)/uint64(t.maxLoad()*7/8) + 1
	depth := uint8(bits.Len64(buckets - 1))
	if err := t.checkRoomFor(depth); err != nil {
		return err
	}
	if err := t.splitTo(depth); err != nil {
		t.mergeAll()
		return err
	}
	t.leastDepth = max(t.leastDepth, depth)
	return nil
}

// checkRoomFor fails if the budget or the OS would refuse the buckets of a depth.
// Finding that out bucket by bucket would first touch all the memory there is.
func (t *Table[S]) checkRoomFor(depth uint8) error {
	pageSize := int64(PageSize[S]())
	if most := min(pages.MaxBytes, math.MaxInt) / pageSize; int(depth) >= bits.Len64(uint64(most)) {
		return fmt.Errorf("%w: the index would be larger than a map can be", memyard.ErrOutOfMemory)
	}
	missing := pageSize<<depth - t.pool.Stats().Committed
	if missing <= 0 {
		return nil
	}
	if err := vmem.CheckGoSize(int(missing)); err != nil {
		return account.Refused(err)
	}
	return t.pool.Account().Admit(missing)
}

func (t *Table[S]) splitTo(depth uint8) error {
	if len(t.directory) == 0 {
		if err := t.start(); err != nil {
			return err
		}
	}
	for position := uint64(0); ; {
		for t.directory[t.entryAt(position)].depth < depth {
			if err := t.split(position); err != nil {
				return err
			}
		}
		if position = t.after(position); position == 0 {
			return nil
		}
	}
}
