package memtest

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/memyard/memyard"
)

// FailFrom returns a, except that the nth call of TryAlloc, counted from 1, and all
// later ones fail with [memyard.ErrOutOfMemory]. To test every error path, raise n
// until the code under test succeeds.
func FailFrom(a memyard.Allocator, n int) memyard.Allocator {
	return newFailing(a, n, math.MaxInt64)
}

// FailNth is [FailFrom] with only the nth call failing, to test that code recovers.
// Success does not show that n was past the last call: a chain or a byte pool answers
// one refusal by asking for less.
func FailNth(a memyard.Allocator, n int) memyard.Allocator { return newFailing(a, n, int64(n)) }

type failing struct {
	wrapper
	first, last int64 // the calls that fail
	calls       atomic.Int64
}

func newFailing(a memyard.Allocator, first int, last int64) *failing {
	if first < 1 {
		panic(fmt.Errorf("memtest: %w: calls are counted from 1, not %d; pass 1 or more", memyard.ErrInvalidArgument, first))
	}
	return &failing{wrapper: wrapper{a}, first: int64(first), last: last}
}

func (f *failing) TryAlloc(n int) ([]byte, error) {
	if call := f.calls.Add(1); f.first <= call && call <= f.last {
		return nil, fmt.Errorf("memtest: %w: call %d is made to fail", memyard.ErrOutOfMemory, call)
	}
	return f.inner.TryAlloc(n)
}

func (f *failing) Free(b []byte) { f.inner.Free(b) }
