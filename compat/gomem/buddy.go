package gomem

import (
	"sync"

	"github.com/memyard/memyard/extent"
	"github.com/memyard/memyard/internal/sys/invariant"
)

const buddyUnits = BuddySize >> MinPowerOf2

// A Buddy allocates from 524288 units, in aligned blocks of a power of two,
// and owns no memory. In the zero value everything is free. Any goroutine may
// call it.
type Buddy struct {
	mu       invariant.Mutex[invariant.CompatTable]
	freeList *extent.Buddy
}

// NewBuddy returns a Buddy with everything free.
func NewBuddy() *Buddy { return new(Buddy) }

var buddies = sync.Pool{New: func() any { return NewBuddy() }}

// GetBuddy returns a Buddy from a process-wide pool, with whatever blocks it had
// when it was put there.
func GetBuddy() *Buddy {
	b, _ := buddies.Get().(*Buddy)
	return b
}

// PutBuddy puts b in the pool, without freeing its blocks.
func PutBuddy(b *Buddy) {
	if b != nil {
		buddies.Put(b)
	}
}

func (b *Buddy) lock() {
	b.mu.Lock()
	if b.freeList == nil {
		b.freeList = extent.NewBuddy(buddyUnits, 1)
	}
}

// Alloc rounds size up to a power of two and returns the lowest free offset that
// is a multiple of that. The error is [InValidParameterErr] unless size is
// positive, and [NotFoundErr] if there is no room.
func (b *Buddy) Alloc(size int) (offset int, err error) {
	if size <= 0 {
		return 0, InValidParameterErr
	}
	b.lock()
	defer b.mu.Unlock()
	start, ok := b.freeList.Alloc(int64(size))
	if !ok {
		return 0, NotFoundErr
	}
	return int(start), nil
}

// Free frees the block that holds offset. The error is [InValidParameterErr] for
// an offset outside, and [NotFoundErr] for one that is free.
func (b *Buddy) Free(offset int) error {
	if offset < 0 || offset >= buddyUnits {
		return InValidParameterErr
	}
	b.lock()
	defer b.mu.Unlock()
	start, size, ok := b.freeList.BlockAt(int64(offset))
	if !ok {
		return NotFoundErr
	}
	return b.freeList.Free(start, size)
}
