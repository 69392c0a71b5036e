package malloc

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// A model is a list of stamped blocks that shadows one goroutine's use of a heap.
type model struct {
	t       *testing.T
	heap    *Heap
	local   *Local // if set, takes most calls
	random  *rand.Rand
	mayFail bool
	alone   bool // no one else can be handed a block that this model frees
	blocks  []stampedBlock
	refused int
}

type stampedBlock struct {
	bytes []byte
	stamp byte
}

// An entrance is a Heap or a Local.
type entrance interface {
	memyard.Allocator
	TryAllocUninit(n int) ([]byte, error)
	TryFree(b []byte) error
}

func (m *model) entrance() entrance {
	if m.local != nil && m.random.IntN(8) != 0 {
		return m.local
	}
	return m.heap
}

func (m *model) size() int {
	switch roll := m.random.IntN(1000); {
	case roll < 2:
		return segmentSize/2 + m.random.IntN(2*segmentSize)
	case roll < 40:
		return 1 + m.random.IntN(5*pageSize)
	case roll < 300:
		return 1 + m.random.IntN(1<<m.random.IntN(16))
	default: // few classes, so that caches overflow and spans fill
		return []int{16, 48, 1000, 5000}[m.random.IntN(4)] - m.random.IntN(8)
	}
}

func (m *model) succeeded(err error) bool {
	if err != nil && (!m.mayFail || !errors.Is(err, memyard.ErrOutOfMemory)) {
		m.t.Errorf("unexpected error: %v", err)
	}
	if err != nil {
		m.refused++
	}
	return err == nil
}

func (m *model) adopt(b []byte, n int) {
	if len(b) != n || cap(b) != n || xunsafe.Padding(b, minAlign) != 0 {
		m.t.Errorf("asked for %d bytes, got len %d and cap %d at %p", n, len(b), cap(b), b)
	}
	stamp := byte(1 + m.random.IntN(255))
	testkit.Fill(b, stamp)
	m.blocks = append(m.blocks, stampedBlock{b, stamp})
}

func (m *model) pick() stampedBlock {
	i, last := m.random.IntN(len(m.blocks)), len(m.blocks)-1
	b := m.blocks[i]
	m.blocks[i], m.blocks = m.blocks[last], m.blocks[:last]
	if n, ok := m.heap.SizeOf(b.bytes); !ok || n != len(b.bytes) || !testkit.IsFilled(b.bytes, b.stamp) {
		m.t.Errorf("a live block of %d bytes has SizeOf %d, %t, or was overwritten", len(b.bytes), n, ok)
	}
	return b
}

func (m *model) alloc() {
	n, align := m.size(), 1
	var b []byte
	var err error
	roll := m.random.IntN(100)
	switch {
	case roll < 40:
		b, err = m.entrance().TryAllocUninit(n)
	case roll < 44:
		align <<= m.random.IntN(18)
		b, err = m.heap.TryAllocAligned(n, align)
	default:
		b, err = m.entrance().TryAlloc(n)
	}
	if m.succeeded(err) {
		if roll >= 40 && !testkit.IsFilled(b, 0) || xunsafe.Padding(b, align) != 0 {
			m.t.Errorf("a block of %d bytes is not zeroed, or not aligned to %d", n, align)
		}
		m.adopt(b, n)
	}
}

func (m *model) realloc() {
	old := m.pick()
	n := max(1, len(old.bytes)*m.random.IntN(200)/100)
	if m.random.IntN(4) == 0 || n > 4*segmentSize {
		n = m.size()
	}
	kept := old.bytes[:len(old.bytes)-m.random.IntN(2)*m.random.IntN(len(old.bytes)+1)]
	b, err := m.heap.TryRealloc(kept, n)
	if !m.succeeded(err) {
		m.blocks = append(m.blocks, old)
		return
	}
	if keep := min(len(kept), n); !testkit.IsFilled(b[:keep], old.stamp) || !testkit.IsFilled(b[keep:], 0) {
		m.t.Errorf("Realloc of %d of %d bytes to %d has the wrong contents", len(kept), len(old.bytes), n)
	}
	m.adopt(b, n)
}

func (m *model) free() {
	b := m.pick().bytes
	if len(b) > 1 && m.random.IntN(8) == 0 {
		inside := 1 + m.random.IntN(len(b)-1)
		inside = max(1, inside&^(1<<m.random.IntN(17)-1))
		if err := m.entrance().TryFree(b[inside:]); !errors.Is(err, memyard.ErrInvalidFree) || errors.Is(err, memyard.ErrDoubleFree) {
			m.t.Errorf("freeing byte %d of %d gave %v", inside, len(b), err)
		}
	}
	m.entrance().Free(b)
	if m.alone && m.random.IntN(8) == 0 {
		if err := m.entrance().TryFree(b); !errors.Is(err, memyard.ErrDoubleFree) {
			m.t.Errorf("freeing %d bytes twice gave %v", len(b), err)
		}
	}
}

// run lets the heap grow and shrink in waves.
func (m *model) run(steps int) {
	for step := 0; step < steps && !m.t.Failed(); step++ {
		allocShare := []int{70, 25}[step/1500%2]
		switch roll := m.random.IntN(100); {
		case roll < allocShare || len(m.blocks) == 0:
			m.alloc()
		case roll < allocShare+10:
			m.realloc()
		default:
			m.free()
		}
	}
}

func (m *model) freeAll() {
	for len(m.blocks) > 0 {
		m.free()
	}
}

// tickNow does for one heap what the timer does.
func tickNow(h *Heap) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	h.emptyIdleCaches()
	h.tick()
}

func TestAgainstModel(t *testing.T) {
	for _, config := range []struct {
		name      string
		hugePages bool
		budget    int64
		failures  bool
		debug     memyard.Debug
	}{
		{name: "plain"},
		{name: "dense samples and guards", debug: memyard.Debug{ProfileRate: 4096, GuardEvery: 7}},
		{name: "every block checked", debug: memyard.Debug{GuardEvery: 1, GuardMemory: 1 << 20}},
		{name: "huge pages", hugePages: true},
		{name: "tight budget", budget: 3 << 20},
		{name: "failing OS", failures: true},
		{name: "failing OS with huge pages", failures: true, hugePages: true},
	} {
		for seed := range uint64(max(scaled(2), 1)) {
			t.Run(fmt.Sprint(config.name, " ", seed), func(t *testing.T) {
				o := Options{HugePages: config.hugePages, Debug: config.debug}
				o.Debug.Report = func(err error) { t.Error(err) }
				if config.budget > 0 {
					o.Budget = memyard.NewBudget(config.budget)
				}
				m := &model{
					t: t, heap: newTestHeap(t, o), random: rand.New(rand.NewPCG(seed, 2)),
					mayFail: config.failures || config.budget > 0, alone: true,
				}
				if config.failures {
					// Huge pages take so few calls that chance alone may refuse none.
					defer vmem.FailWhen(func() bool { return m.random.IntN(8) == 0 || m.refused == 0 && len(m.blocks) > 0 })()
				}
				checkAgainstModel(t, m)
			})
		}
	}
}

func checkAgainstModel(t *testing.T, m *model) {
	h := m.heap
	for round := range max(scaled(8), 2) {
		m.run(400 + m.random.IntN(scaled(3000)))
		var live int64
		for _, b := range m.blocks {
			live += int64(len(b.bytes))
		}
		if s := h.Stats(); s.Live != live || s.Allocs-s.Frees != uint64(len(m.blocks)) || s.Committed < live {
			t.Fatalf("%+v with %d bytes in %d blocks", s, live, len(m.blocks))
		}
		switch tickNow(h); round % 4 {
		case 1:
			h.sampler().Drain((*source)(h))
			checkMetadata(t, h, len(m.blocks))
		case 3:
			h.Trim()
		}
	}
	m.freeAll()
	if left := h.sampler().Holdings(); len(left) > 0 {
		t.Errorf("the profile still has %+v", left)
	}
	h.sampler().Drain((*source)(h))
	h.Trim()
	if s := h.Stats(); s.Live != 0 || s.Committed != 0 || s.Reserved != 0 || h.Budget() != nil && h.Budget().Used() != 0 {
		t.Errorf("an empty, trimmed heap has %+v", s)
	}
	if m.mayFail && m.refused == 0 {
		t.Error("no request was refused, so that path went untested")
	}
}
