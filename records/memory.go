package records

import (
	"math"
	"slices"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// memory hands out what a store maps, and gives up idle chunks to stay within the
// limit. It drops each pointer to a chunk before it unmaps the chunk, because the
// collector crashes on one that the Go heap has since grown into.
type memory struct {
	plan
	largestPlan plan // from the options; a budget may allow only less
	account     *account.Account
	mapped      *mappings

	chunks [][]byte // hold records: plain chunks, and oversized ones of one record
	inUse  int64    // their size
	idle   [][]byte // plain chunks

	// freeSpareScratch, if set, frees scratch that only adds speed, and reports whether
	// there was any. It is called only while no chunk is in use.
	freeSpareScratch func() bool
}

// An urgency says how much an allocation may give up to succeed.
type urgency bool

const (
	optional  urgency = false // the work can go on more slowly without it
	essential urgency = true  // worth the store's last chunk
)

func (m *memory) hasBudget() bool { return m.account.Budget() != nil }

// isSharing reports whether the limit depends on what other owners hold.
func (m *memory) isSharing() bool { return m.hasBudget() || m.mapped.sharesDefault }

// takeChunk returns a chunk for at least size bytes of records.
func (m *memory) takeChunk(size int) ([]byte, error) {
	chunk, err := m.borrow(int64(max(size, m.chunk)), account.Dense, essential)
	if err != nil {
		return nil, err
	}
	m.chunks = append(m.chunks, chunk)
	m.inUse += wholePages(int64(len(chunk)))
	return chunk, nil
}

// recycle takes back every chunk.
func (m *memory) recycle() {
	m.recycleOldest(len(m.chunks))
	invariant.Check(m.inUse == 0, "the chunks of a store add up")
}

// recycleOldest takes back the first n chunks.
func (m *memory) recycleOldest(n int) {
	oldest := slices.Clone(m.chunks[:n])
	m.chunks = slices.Delete(m.chunks, 0, n)
	for len(oldest) > 0 {
		chunk := pop(&oldest)
		m.inUse -= wholePages(int64(len(chunk)))
		m.giveBack(chunk)
	}
}

// borrow returns at least n bytes for giveBack: an idle chunk if that will do, and
// otherwise a mapping.
func (m *memory) borrow(n int64, need account.Need, u urgency) ([]byte, error) {
	if n > 0 && n <= int64(m.chunk) && len(m.idle) > 0 {
		return pop(&m.idle), nil
	}
	return m.alloc(n, need, u)
}

func (m *memory) giveBack(b []byte) {
	if len(b) == m.chunk {
		m.idle = append(m.idle, b)
	} else if b != nil {
		m.mapped.free(m.account, b)
	}
}

// alloc maps n bytes. If they are refused, it gives up what it can and asks again.
func (m *memory) alloc(n int64, need account.Need, u urgency) ([]byte, error) {
	b, err := m.allocOnce(n, need, u)
	if keep := m.idleToKeep(u); err != nil && len(m.idle) > keep {
		m.trimTo(keep)
		b, err = m.allocOnce(n, need, u)
	}
	if err != nil && m.inUse == 0 && m.freeSpareScratch != nil && m.freeSpareScratch() {
		b, err = m.allocOnce(n, need, u)
	}
	return b, err
}

// allocOnce maps n bytes, after freeing idle chunks as the limit requires.
func (m *memory) allocOnce(n int64, need account.Need, u urgency) ([]byte, error) {
	if n == 0 {
		return nil, nil
	}
	n = min(n, math.MaxInt)
	for len(m.idle) > m.idleToKeep(u) && wholePages(n) > m.limit-m.account.Committed() {
		m.freeIdleChunk()
	}
	return m.mapped.alloc(m.account, int(n), need)
}

// idleToKeep protects the store's last chunk, which a shared budget might not give back.
func (m *memory) idleToKeep(u urgency) int {
	if u == optional && m.inUse == 0 && m.hasBudget() {
		return 1
	}
	return 0
}

func (m *memory) trimTo(keep int) {
	for len(m.idle) > keep {
		m.freeIdleChunk()
	}
}

func (m *memory) freeIdleChunk() { m.mapped.free(m.account, pop(&m.idle)) }

// pop removes the last element of a list, and leaves no copy of it in the array.
func pop[T any](list *[]T) T {
	var zero T
	last := len(*list) - 1
	element := (*list)[last]
	(*list)[last], *list = zero, (*list)[:last]
	return element
}

// wholePages rounds n up, unless it is too large ever to be mapped.
func wholePages(n int64) int64 {
	page := int64(vmem.PageSize())
	return max((n+page-1)&^(page-1), n)
}
