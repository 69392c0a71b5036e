package bytepool

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Alloc returns n zeroed bytes with len == cap == n. It panics where
// [Pool.TryAlloc] returns an error.
func (p *Pool) Alloc(n int) []byte {
	b, _ := p.alloc(n, watched|panics|zeroed)
	return b
}

// AllocUninit is [Pool.Alloc] without the zeroing: the bytes may be those of an
// earlier buffer.
func (p *Pool) AllocUninit(n int) []byte {
	b, _ := p.alloc(n, watched|panics)
	return b
}

// TryAlloc returns n zeroed bytes with len == cap == n, or an error that wraps
// [memyard.ErrOutOfMemory], [memyard.ErrInvalidArgument] or [memyard.ErrClosed].
func (p *Pool) TryAlloc(n int) ([]byte, error) { return p.alloc(n, watched|zeroed) }

// TryAllocUninit is [Pool.TryAlloc] without the zeroing.
func (p *Pool) TryAllocUninit(n int) ([]byte, error) { return p.alloc(n, watched) }

// alloc implements every form of allocation.
//
//go:norace
func (p *Pool) alloc(n int, m mode) ([]byte, error) {
	if p.made(); n <= 0 {
		return p.allocNothing(n, m)
	}
	p.lock()
	if p.untilDue--; p.untilDue < 0 && m&watched != 0 {
		return p.allocWatched(n, m)
	}
	position, ok := p.freeList.Bump(int64(n))
	if !ok {
		if position, ok = p.freeList.TakeNext(int64(n)); !ok {
			p.unlock()
			return p.allocFromNewSlab(n, m)
		}
	}
	b := p.take(position, n)
	p.unlock()
	return handOut(b, m), nil
}

// take counts and returns n bytes that were just taken from the free list.
//
//go:norace
func (p *Pool) take(position int64, n int) []byte {
	p.live += int64(n)
	p.allocs++
	return p.bytesAt(position, n)
}

// handOut is the last step of every allocation, outside the lock.
func handOut(b []byte, m mode) []byte {
	xunsafe.RaceAlloc(b)
	if m&zeroed != 0 {
		clear(b)
	}
	return b
}

func (p *Pool) allocFromNewSlab(n int, m mode) ([]byte, error) {
	b, isZero, err := p.growAndTake(n)
	if err != nil {
		return nil, m.fail(err)
	}
	if isZero {
		m &^= zeroed
	}
	return handOut(b, m), nil
}

//go:norace
func (p *Pool) allocNothing(n int, m mode) ([]byte, error) {
	if n < 0 {
		return nil, m.fail(fmt.Errorf("bytepool: %w: size %d is negative; pass 0 or more", memyard.ErrInvalidArgument, n))
	}
	p.lock()
	defer p.unlock()
	if p.closed {
		return nil, m.fail(errClosed)
	}
	return []byte{}, nil
}
