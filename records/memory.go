package records

import (
	"math"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// memory hands out what a store maps, and gives up idle blocks to stay within
// the limit.
type memory struct {
	plan
	account *account.Account

	blocks [][]byte // hold records: plain blocks, and larger ones of one record
	inUse  int64    // their size
	idle   [][]byte // plain blocks

	// economise, if set, frees scratch that only adds speed, and reports whether
	// there was any. It is called only while no block is in use.
	economise func() bool
}

// takeBlock returns a block for at least size bytes of records.
func (m *memory) takeBlock(size int) (block []byte, err error) {
	if last := len(m.idle) - 1; last >= 0 && size <= m.block {
		block, m.idle = m.idle[last], m.idle[:last]
	} else {
		// Blocks fill densely, which suits huge pages. The first may stay nearly empty.
		var need account.Need
		if m.inUse > 0 {
			need = account.HugePages
		}
		if block, err = m.alloc(int64(max(size, m.block)), need); err != nil {
			return nil, err
		}
	}
	m.blocks = append(m.blocks, block)
	m.inUse += wholePages(int64(len(block)))
	return block, nil
}

// recycle takes back every block.
func (m *memory) recycle() {
	for _, block := range m.blocks {
		if len(block) == m.block {
			m.idle = append(m.idle, block)
		} else {
			m.free(block)
		}
	}
	m.blocks, m.inUse = nil, 0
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

// allocOnce maps n bytes, for which idle blocks make way within the limit.
func (m *memory) allocOnce(n int64, need account.Need) ([]byte, error) {
	if n == 0 {
		return nil, nil
	}
	n = min(n, math.MaxInt)
	for len(m.idle) > 0 && wholePages(n) > m.limit-m.account.Committed() {
		m.freeIdleBlock()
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
		m.freeIdleBlock()
	}
}

func (m *memory) freeIdleBlock() {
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
