package records

import (
	"sync/atomic"

	"github.com/memyard/memyard/internal/owner/account"
)

// mappings lists all that one store has mapped. It does not refer to the store, so it can
// free that memory after the store was collected.
type mappings struct {
	byStart       map[*byte][]byte
	bytes         int64
	sharesDefault bool // the store has no MemoryLimit
}

// underDefault sums the stores that share the default limit and hold memory.
var underDefault struct{ stores, bytes atomic.Int64 }

func (ms *mappings) alloc(from *account.Account, n int, need account.Need) ([]byte, error) {
	b, err := from.Alloc(n, need)
	if err != nil {
		return nil, err
	}
	if ms.byStart == nil {
		ms.byStart = map[*byte][]byte{}
	}
	ms.byStart[&b[0]] = b
	ms.count(int64(n))
	return b, nil
}

func (ms *mappings) free(to *account.Account, b []byte) {
	delete(ms.byStart, &b[:1][0])
	ms.count(-int64(cap(b)))
	to.Free(b)
}

func (ms *mappings) freeAll(to *account.Account) {
	for _, b := range ms.byStart {
		ms.free(to, b)
	}
}

func (ms *mappings) count(change int64) {
	held := ms.bytes
	if ms.bytes += change; !ms.sharesDefault {
		return
	}
	underDefault.bytes.Add(change)
	if held == 0 {
		underDefault.stores.Add(1)
	} else if ms.bytes == 0 {
		underDefault.stores.Add(-1)
	}
}

// shareOfDefault returns the most that the store should hold: an equal part of the default
// limit, as far as the others have left that. They give memory back only when they append,
// so a latecomer may go beyond the limit by a small part of it.
func (ms *mappings) shareOfDefault() int64 {
	const leastShare = 32
	limit, stores := defaultLimit(), underDefault.stores.Load()
	if ms.bytes == 0 {
		stores++
	}
	left := limit - (underDefault.bytes.Load() - ms.bytes)
	return min(max(left, limit/leastShare), limit/stores)
}
