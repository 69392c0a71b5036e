package records

import (
	"math"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// memory hands out what a store maps, and gives up idle chunks to stay within
// the limit.
type memory struct {
	plan
	account *account.Account

	chunks [][]byte // hold records: plain chunks, and larger ones of one record
	inUse  int64    // their size
	idle   [][]byte // plain chunks

	// economise, if set, frees scratch that only adds speed, and reports whether
	// there was any. It is called only while no chunk is in use.
	economise func() bool
}

// takeChunk returns a chunk for at least size bytes of records.
func (m *memory) takeChunk(size int) (chunk []byte, err error) {
	if last := len(m.idle) - 1; last >= 0 && size <= m.chunk {
		chunk, m.idle = m.idle[last], m.idle[:last]
	} else {
		// Chunks fill densely, which suits huge pages. The first may stay nearly empty.
		var need account.Need
		if m.inUse > 0 {
			need = account.HugePages
		}
		if chunk, err = m.alloc(int64(max(size, m.chunk)), need); err != nil {
			return nil, err
		}
	}
	m.chunks = append(m.chunks, chunk)
	m.inUse += wholePages(int64(len(chunk)))
	return chunk, nil
}

// recycle takes back every chunk.
func (m *memory) recycle() {
	for _, chunk := range m.chunks {
		if len(chunk) == m.chunk {
			m.idle = append(m.idle, chunk)
		} else {
			m.free(chunk)
		}
	}
	m.chunks, m.inUse = nil, 0
}

// alloc maps n bytes that the work cannot do without. If they are refused, it
// gives up what it can and asks again.
func (m *memory) alloc(n int64, need account.Need) ([]byte, error) {
	b, err := m.allocOnce(n, need)
	if err != nil && len(m.idle) > 0 {
		m.trim()
		b, err = m.allocOnce(n, need)
	}
	if err != nil && m.inUse == 0 && m.economise != nil && m.economise() {
		b, err = m.allocOnce(n, need)
	}
	return b, err
}

// allocOnce maps n bytes, for which idle chunks make way within the limit.
func (m *memory) allocOnce(n int64, need account.Need) ([]byte, error) {
	if n == 0 {
		return nil, nil
	}
	n = min(n, math.MaxInt)
	for len(m.idle) > 0 && wholePages(n) > m.limit-m.account.Committed() {
		m.freeIdleChunk()
	}
	return m.account.Alloc(int(n), need)
}

func (m *memory) free(b []byte) {
	if b != nil {
		m.account.Free(b)
	}
}

func (m *memory) trim() {
	for len(m.idle) > 0 {
		m.freeIdleChunk()
	}
}

func (m *memory) freeIdleChunk() {
	last := len(m.idle) - 1
	m.free(m.idle[last])
	m.idle[last] = nil
	m.idle = m.idle[:last]
}

// wholePages rounds n up, unless it is too large ever to be mapped.
func wholePages(n int64) int64 {
	page := int64(vmem.PageSize())
	return max((n+page-1)&^(page-1), n)
}
