package bytepool

import (
	"fmt"
	"io"

	"github.com/memyard/memyard"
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
		return b, m.fail(fmt.Errorf("bytepool: %w: cannot keep %d of %d bytes", memyard.ErrInvalidArgument, n, cap(b)))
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
// blocks.
func (p *Pool) ReadOnce(r io.Reader, n int) (b []byte, err error) {
	room, err := p.TryAllocUninit(n)
	if err != nil {
		return nil, err
	}
	defer func() {
		if freeErr := p.TryFree(room[len(b):]); freeErr != nil {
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
	return room[:got:got], err
}
