package memtest

import (
	"fmt"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Allocator returns a with every block checked, as [Heap] does. Each request reaches
// a 16 bytes larger, and frees may reach it late. a must stay open until
// the test's end, so close it in a cleanup that is registered before this call.
// A request that a refuses is repeated once those frees are made, so [FailNth]
// belongs around the result and not inside it.
//
// The result is also the way to check a slot map, a chain or any other owner that
// takes an Allocator.
func Allocator(t testing.TB, a memyard.Allocator) memyard.Allocator {
	c := &checked{wrapper: wrapper{a}}
	c.account = account.Open(c, account.Options[checked]{Kind: fmt.Sprintf("%T", a), Sampler: sampler.New(Debug(t))})
	t.Cleanup(func() {
		sampler.Of(c.account).Drain(c.wrapper)
		c.account.Close()
	})
	return c
}

// A wrapper has the methods that the checking and failing allocators share.
type wrapper struct{ inner memyard.Allocator }

// Budget keeps an owner from charging again what inner charges.
func (w wrapper) Budget() *memyard.Budget { return account.BudgetOf(w.inner) }

func (w wrapper) AllocWatched(n, _ int, _ bool) ([]byte, error) { return w.inner.TryAlloc(n) }

func (w wrapper) FreeWatched(b []byte) error {
	w.inner.Free(b)
	return nil
}

type checked struct {
	wrapper
	account *account.Account
}

func (c *checked) TryAlloc(n int) ([]byte, error) {
	if n <= 0 {
		return c.inner.TryAlloc(n)
	}
	const alignment = 16 // the most that inner is likely to promise
	return sampler.Of(c.account).AllocChecked(c.wrapper, sampler.Due{Sample: true, Check: true}, n, alignment, true)
}

func (c *checked) Free(b []byte) {
	if cap(b) == 0 {
		return
	}
	w, addr := sampler.Of(c.account), xunsafe.Address(b)
	if start, size, _ := w.LivePiece(addr); start == addr && size != cap(b) {
		panic(fmt.Errorf("memtest: %w: the block has %d bytes, but the slice a capacity of %d; free the slice that was allocated", memyard.ErrInvalidFree, size, cap(b)))
	}
	known, err := w.Free(c.wrapper, addr)
	if !known {
		err = fmt.Errorf("%w: the memory is not from this allocator, or was freed long ago", memyard.ErrInvalidFree)
	}
	if err != nil {
		panic(fmt.Errorf("memtest: %w", err))
	}
}
