package malloc

import (
	"fmt"
	"math"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A mode tells the shared paths which call they serve. That keeps each exported
// method small enough to inline.
type mode uint8

const (
	zeroed   mode = 1 << iota
	panics        // panic in place of returning an error
	growing       // leave a huge block room to grow
	watched       // send the block's free to the sampler
	noRefill      // do not make or refill a processor's cache
)

func (m mode) fail(err error) error {
	if m&panics != 0 {
		panic(err)
	}
	return err
}

// Alloc returns n zeroed bytes, aligned to 16, with len == cap == n. They are the
// caller's until [Heap.Free]. With n == 0 there is nothing to free. It panics
// with the error that [Heap.TryAlloc] would return.
func (h *Heap) Alloc(n int) []byte {
	b, _ := h.alloc(n, zeroed|panics)
	return b
}

// AllocUninit is [Heap.Alloc] without the zeroing: the bytes may be anything,
// such as those of a freed block.
func (h *Heap) AllocUninit(n int) []byte {
	b, _ := h.alloc(n, panics)
	return b
}

// TryAlloc is [Heap.Alloc] with an error. That is [memyard.ErrOutOfMemory] if the
// budget is spent or the OS refuses, even after idle memory was given up.
func (h *Heap) TryAlloc(n int) ([]byte, error) { return h.alloc(n, zeroed) }

// TryAllocUninit is [Heap.AllocUninit] with an error.
func (h *Heap) TryAllocUninit(n int) ([]byte, error) { return h.alloc(n, 0) }

// AllocAligned is [Heap.Alloc] for a block that starts on a multiple of align, a
// power of two.
func (h *Heap) AllocAligned(n, align int) []byte {
	b, _ := h.allocSlow(n, align, zeroed|panics)
	return b
}

// TryAllocAligned is [Heap.AllocAligned] with an error.
func (h *Heap) TryAllocAligned(n, align int) ([]byte, error) { return h.allocSlow(n, align, zeroed) }

// alloc is the fast path. Instruction count dominates it and free, so both spell out
// helpers such as cacheOf: an inlined function that returns nil costs two more
// branches. For the same reason they fold some pairs of tests into one branch. They
// test h for nil because a panic while pinned cannot be recovered.
//
//go:norace
//go:nosplit
func (h *Heap) alloc(n int, m mode) ([]byte, error) {
	xunsafe.HideSync()
	processor := xunsafe.Pin()
	if h != nil && uint(processor)/maxProcessors|uint(n-1)/maxSmall|uint(h.displacement()) == 0 { // both are in range, and h is no copy
		if c := h.slots.active[uint(processor)%maxProcessors].Load(); c != nil {
			class, bytes, blocks := classOf(n), c.until.Bytes-n, c.until.Blocks-1
			if block := c.peek(class); block.addr != 0 && (bytes-1)|blocks >= 0 { // and no count runs out
				c.pop(class, block, n)
				c.until.Bytes, c.until.Blocks = bytes, blocks
				xunsafe.Unpin(processor)
				xunsafe.ShowSync()
				return handOut(block.addr, n, m), nil
			}
		}
	}
	xunsafe.Unpin(processor)
	xunsafe.ShowSync()
	return h.allocSlow(n, minAlign, m)
}

func handOut(addr uintptr, n int, m mode) []byte {
	b := xunsafe.UncheckedBytesAt(addr, n)
	xunsafe.RaceAlloc(b)
	if m&zeroed != 0 {
		clear(b)
	}
	return b
}

// maxSize is beyond any address space, and far enough from overflow.
const maxSize = min(1<<47, math.MaxInt-2*segmentSize)

func (h *Heap) allocSlow(n, align int, m mode) ([]byte, error) {
	var b []byte
	err := h.checkRequest(n, align)
	if err == nil && n == 0 {
		return []byte{}, nil
	} else if err == nil {
		b, err = h.allocAsDue(h.due(n), n, align, m)
	}
	if err != nil {
		return nil, m.fail(allocError(n, err))
	}
	return b, nil
}

func allocError(n int, err error) error { return fmt.Errorf("malloc: allocating %d bytes: %w", n, err) }

//go:norace
func (h *Heap) checkRequest(n, align int) error {
	switch {
	case !h.isMade():
		return errNotMade
	case h.isClosed():
		return account.ErrUsedAfterClose
	case n < 0:
		return fmt.Errorf("%w: the size is negative; pass 0 or more", memyard.ErrInvalidArgument)
	case !xunsafe.IsPowerOfTwo(align):
		return fmt.Errorf("%w: alignment %d is not a power of two; pass one, such as 8 or 4096", memyard.ErrInvalidArgument, align)
	case n > maxSize || align > maxSize:
		return fmt.Errorf("%w: larger than the address space", memyard.ErrOutOfMemory)
	}
	return nil
}

func (h *Heap) allocOrReclaim(n, align int, m mode) ([]byte, error) {
	b, err := h.allocOnce(n, align, m)
	if err != nil {
		err = account.Retry(err, h.mostCharged(n, align), func() (err error) {
			b, err = h.allocOnce(n, align, m&^growing|noRefill)
			return err
		})
	}
	return b, err
}

// mostCharged returns the most that allocOnce charges for one block: a new segment's
// header and the block's own pages. A small block may straddle one more page, and its
// span needs states, in two parts that may each straddle one too.
//
//go:norace
func (h *Heap) mostCharged(n, align int) int64 {
	class := alignedClassOf(n, align)
	if class == 0 {
		return segmentHeaderSize + int64(xunsafe.AlignUp(n, h.grain))
	}
	c, page := &classes[class], vmem.PageSize()
	states := xunsafe.AlignUp(c.units*unitStateSize, page) + 3*page
	return segmentHeaderSize + int64(xunsafe.AlignUp(c.size, h.grain)+h.grain+states)
}

func (h *Heap) allocOnce(n, align int, m mode) ([]byte, error) {
	class := alignedClassOf(n, align)
	if class == 0 {
		return h.allocLarge(n, align, m)
	}
	xunsafe.HideSync()
	block, err := h.allocSmall(n, class, m)
	if err == nil && m&watched != 0 {
		block.state().Or(stateWatched)
	}
	xunsafe.ShowSync()
	if err != nil {
		return nil, err
	}
	return handOut(block.addr, n, m), nil
}

// allocSmall takes a block from the cache, refilling that if it must, or straight
// from a span if the cache cannot help.
//
//go:norace
func (h *Heap) allocSmall(n, class int, m mode) (smallBlock, error) {
	block, processor := h.allocCached(n, class)
	if block.addr == 0 && m&noRefill == 0 {
		if h.ensureCache() && h.refill(class) {
			block, processor = h.allocCached(n, class)
		}
	}
	if block.addr != 0 {
		return block, nil
	}
	own := h.shardFor(processor, class)
	var one [1]smallBlock
	if _, err := h.takeBlocks(own, class, one[:]); err != nil {
		return smallBlock{}, err
	}
	one[0].markLive(classes[class].size - n)
	own.mu.Lock()
	own.tally.countAlloc(n)
	own.mu.Unlock()
	return one[0], nil
}

//go:norace
func (h *Heap) allocCached(n, class int) (block smallBlock, processor int) {
	processor = xunsafe.Pin()
	if c := h.cacheOf(processor); c != nil {
		if block = c.peek(class); block.addr != 0 {
			c.pop(class, block, n)
			c.tally.countAlloc(n)
		}
	}
	xunsafe.Unpin(processor)
	return block, processor
}
