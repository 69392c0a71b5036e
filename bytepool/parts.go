package bytepool

import (
	"fmt"
	"io"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Keep frees b[n:cap(b)] and returns b[:n:n]. It panics, changing nothing,
// where [Pool.TryKeep] returns an error.
func (p *Pool) Keep(b []byte, n int) []byte {
	b, _ = p.keep(b, n, watched|panics)
	return b
}

// TryKeep is [Pool.Keep] with the errors of [Pool.TryFree], and
// [memyard.ErrInvalidArgument] unless 0 <= n <= cap(b). With an error it returns
// b as it was.
func (p *Pool) TryKeep(b []byte, n int) ([]byte, error) { return p.keep(b, n, watched) }

func (p *Pool) keep(b []byte, n int, m mode) ([]byte, error) {
	if n < 0 || n > cap(b) {
		return b, m.fail(fmt.Errorf("bytepool: %w: cannot keep %d of %d bytes; pass a number from 0 to cap(b)", memyard.ErrInvalidArgument, n, cap(b)))
	}
	if err := p.free(b[n:cap(b)], m); err != nil {
		return b, err
	}
	return b[:n:n], nil
}

// Borrow calls use with n zeroed bytes, and frees them when it returns or
// panics. use may call the pool, but must neither keep nor free the bytes. The
// error is that of use, or else that of allocating or freeing.
func (p *Pool) Borrow(n int, use func(scratch []byte) error) (err error) {
	scratch, err := p.TryAlloc(n)
	if err != nil {
		return err
	}
	defer func() {
		if freeErr := p.TryFree(scratch); err == nil {
			err = freeErr
		}
	}()
	return use(scratch)
}

// ReadOnce calls r.Read once with room for n bytes, and keeps only those that
// came. As with Read, there may be both bytes and an error; the caller frees the
// bytes either way. The room is not zeroed, and the pool is not locked while r
// blocks. The bytes may be moved after the read, to fill a hole between others.
func (p *Pool) ReadOnce(r io.Reader, n int) (b []byte, err error) {
	room, err := p.TryAllocUninit(n)
	if err != nil {
		return nil, err
	}
	kept := 0
	defer func() {
		if freeErr := p.TryFree(room[kept:]); freeErr != nil {
			b, err = nil, freeErr
		}
	}()
	got, err := r.Read(room)
	if got < 0 || got > n {
		return nil, fmt.Errorf("bytepool: %w: %T claims to have read %d bytes into %d", memyard.ErrInvalidArgument, r, got, n)
	}
	if got == 0 {
		return nil, err
	}
	if b = p.copyIntoSmallHole(room[:got], n); b != nil {
		return b, err
	}
	kept = got
	return room[:got:got], err
}

// copyIntoSmallHole returns a copy of packet in a hole that is too small for a read
// of room bytes, or nil. Without it such holes would never be used again, and a pool
// whose packets are freed in random order would be mostly holes. A pool that is
// at least half full is spared the copy.
//
//go:norace
func (p *Pool) copyIntoSmallHole(packet []byte, room int) []byte {
	const cacheLine, mostPrefetched = 64, 2 << 10
	var b []byte
	p.lock()
	if len(packet) < room && p.directory.Size() > 2*p.live && !p.tracking && !sampler.IsGuarded(xunsafe.Address(packet)) {
		if position, ok := p.freeList.TakeFromSmallHole(int64(len(packet)), int64(room)); ok {
			p.live += int64(len(packet))
			b = p.bytesAt(position, len(packet))
			// The hole is seldom in the cache, and the next Lock would wait for the copy's stores one after another.
			for line := 0; line < min(len(b), mostPrefetched); line += 2 * cacheLine {
				xunsafe.PrefetchPair(xunsafe.Address(b) + uintptr(line))
			}
		}
	}
	p.unlock()
	if b != nil {
		copy(handOut(b, 0), packet)
	}
	return b
}
