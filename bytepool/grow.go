package bytepool

import (
	"errors"
	"fmt"
	"math"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/ranges"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	// Slabs double from firstSlab to usualSlab, which bounds how much memory one live
	// byte can keep.
	firstSlab = 16 << 10
	usualSlab = 1 << 20

	// A slab holds requestsPerSlab of the request that it was added for, if that
	// keeps it within largestSharedSlab.
	requestsPerSlab   = 4
	largestSharedSlab = 4 << 20

	// Other owners are trimmed or made to evict only for a slab of up to modestSlab,
	// or for one that is no larger than the request.
	modestSlab = 256 << 10

	largestSpare = 8 << 20

	// largestRequest leaves room to round up to whole pages.
	largestRequest = min(1<<ranges.AreaBits, math.MaxInt) - usualSlab
)

// slabSize returns how large a slab to add for a request of n bytes. A pool that
// has shrunk from peak bytes gets a slab of that size, so that the next burst of
// the same size fits in the spare slab.
func slabSize(n int, capacity, peak int64) (int, account.Need) {
	size := int(min(max(capacity, peak, firstSlab), usualSlab))
	forRequests := n * min(max(largestSharedSlab/n, 1), requestsPerSlab)
	if capacity >= hugepage.LargeOwner && forRequests <= usualSlab {
		return hugepage.Size, account.Dense // a new slab is filled before another is used
	}
	return xunsafe.AlignUp(max(size, forRequests), vmem.PageSize()), 0
}

// growAndTake serves a request that found no room, and reports whether the
// bytes are known to be zero.
//
//go:norace
func (p *Pool) growAndTake(n int) (b []byte, isZero bool, err error) {
	p.growing.Lock()
	defer p.growing.Unlock()

	p.lock()
	b = p.takeNext(n) // another goroutine may have made room
	closed, tooMuch := p.closed, n > largestRequest || p.isFull()
	size, need := slabSize(min(n, largestRequest), p.directory.Size(), p.peak)
	if p.tracking {
		need |= account.Unsampled
	}
	p.unlock()
	switch {
	case b != nil:
		return b, false, nil
	case closed:
		return nil, false, errClosed
	case tooMuch:
		return nil, false, fmt.Errorf("bytepool: %w: %d more bytes are beyond what a pool can address", memyard.ErrOutOfMemory, n)
	}
	// A Backing may have room that the budget cannot see.
	if p.mapped {
		if err := p.account.Admit(int64(n)); err != nil {
			return nil, false, fmt.Errorf("bytepool: allocating %d bytes: %w", n, err)
		}
	}

	// The spare slab cannot fit this request, and size has taken peak into account.
	p.releaseSpare()
	memory, err := p.chargeAndFetch(size, n, need)
	p.lock()
	if err == nil {
		// Take from the new slab even if a free has made room elsewhere meanwhile. Only
		// its bytes are known to be zero, and only a free gives a slab back.
		start := p.add(memory)
		p.freeList.TakeAt(start, start+int64(n))
		b = p.take(start, n)
	} else {
		b = p.takeNext(n)
	}
	p.unlock()
	if b == nil {
		return nil, false, fmt.Errorf("bytepool: allocating %d bytes: %w", n, err)
	}
	return b, err == nil && p.mapped, nil
}

//go:norace
func (p *Pool) takeNext(n int) []byte {
	if position, ok := p.freeList.TakeNext(int64(n)); ok {
		return p.take(position, n)
	}
	return nil
}

// chargeAndFetch charges for the free list's metadata and gets a slab.
func (p *Pool) chargeAndFetch(size, least int, need account.Need) ([]byte, error) {
	if p.mapped { // the budget has admitted the request, so caches may evict for the free list's metadata
		if err := p.chargeMetadata(p.account.Reserve); err != nil {
			return nil, err
		}
		return p.fetchSlab(size, least, need)
	}
	refusal := p.chargeMetadata(p.account.Charge)
	memory, err := p.fetchSlab(size, least, need)
	if err != nil || refusal == nil {
		return memory, err
	}
	// Only now that the Backing has agreed is it worth evicting for the free list.
	if err := p.chargeMetadata(p.account.Reserve); err != nil {
		p.releaseSlab(memory)
		if len(memory) > least { // a smaller slab may leave room for it
			return p.chargeAndFetch(halve(len(memory), least), least, need)
		}
		return nil, err
	}
	return memory, nil
}

// chargeMetadata charges the budget for the growth of the free list. It grows during
// frees, which must not fail, so the charge waits until the pool next adds a slab.
//
//go:norace
func (p *Pool) chargeMetadata(charge func(account.Source, int64) error) error {
	p.lock()
	uncharged := p.freeList.Footprint() - p.metadataCharged
	p.unlock()
	if uncharged <= 0 {
		return nil
	}
	if err := charge(account.GoHeap, uncharged); err != nil {
		return err
	}
	p.lock()
	stillThere := p.directory.Size() > 0
	if stillThere {
		p.metadataCharged += uncharged
	}
	p.unlock()
	if !stillThere {
		p.account.Refund(account.GoHeap, uncharged)
	}
	return nil
}

// fetchSlab gets size bytes or, where memory is short, as few as least.
func (p *Pool) fetchSlab(size, least int, need account.Need) ([]byte, error) {
	if p.mapped {
		least = xunsafe.AlignUp(least, vmem.PageSize())
	}
	for {
		ask := need
		if size > max(least, modestSlab) {
			ask |= account.IfRoom
		}
		memory, err := p.account.Alloc(size, ask)
		if err == nil {
			xunsafe.RaceFree(memory)
			return memory, nil
		}
		if size == least || !errors.Is(err, memyard.ErrOutOfMemory) {
			return nil, err
		}
		size = halve(size, least)
	}
}

// halve returns the slab size to try after size.
func halve(size, least int) int {
	return max(xunsafe.AlignDown(size/2, vmem.PageSize()), least)
}

// unlockWithEmptySlab makes a slab that has just become empty the spare, or gives
// it back. Without a spare, a full pool that allocates and frees one more buffer
// would map and unmap a slab each time. Of two empty slabs it keeps the larger.
//
//go:norace
func (p *Pool) unlockWithEmptySlab(id int) {
	p.peak = max(p.peak, p.directory.Size())
	var s surplus
	switch size := len(p.slabs[id]); {
	case size > largestSpare:
		s = p.detach(id)
	case id == p.spare || !p.hasSpare():
		p.spare = id
	case size > len(p.slabs[p.spare]):
		s = p.detach(p.spare)
		p.spare = id
	default:
		s = p.detach(id)
	}
	p.unlock()
	p.giveBack(s)
	p.account.NoteIdle()
}

// idleBytes returns the most that trimUnderPressure could give back.
//
//go:norace
func (p *Pool) idleBytes() int64 {
	p.lock()
	defer p.unlock()
	switch {
	case p.mayQuarantine:
		return p.account.Committed()
	case p.hasSpare():
		return int64(len(p.slabs[p.spare])) + p.metadataCharged
	}
	return 0
}

// A surplus is what detach takes out under the lock, for giveBack to give back
// outside it.
type surplus struct {
	slab            []byte
	metadataCharged int64
}

//go:norace
func (p *Pool) detach(id int) surplus {
	p.leaving.Add(1)
	return p.remove(id)
}

func (p *Pool) giveBack(s surplus) {
	if s.slab != nil {
		defer p.leaving.Add(-1)
		p.account.Refund(account.GoHeap, s.metadataCharged)
		p.releaseSlab(s.slab)
	}
}

func (p *Pool) releaseSlab(memory []byte) {
	if memory != nil {
		xunsafe.RaceAlloc(memory)
		p.account.Free(memory)
	}
}
