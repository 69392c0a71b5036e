//go:build !disable_rm

package gomem

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/extent"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// quarantined is how many slabs that were recycled with live bytes are held back
// from reuse. A late Free of those bytes would otherwise hit the next slab.
const quarantined = 8

// An offHeapStore supplies the slabs of the whole process under the tags
// enable_mmap and enable_buddy. It never unmaps, because callers read bytes
// after they have freed them.
type offHeapStore struct {
	account *account.Account

	mu           sync.Mutex
	idleMappings map[int][][]byte // by length, a power of two
	regions      []*region
	quarantine   []*lease      // oldest first
	stats        memyard.Stats // of whole slabs; the account has Committed
}

// A region is BuddySize bytes from which slabs are cut.
type region struct {
	memory []byte
	books  *extent.Buddy
}

var offHeap = sync.OnceValue(func() *offHeapStore {
	s := &offHeapStore{idleMappings: map[int][][]byte{}}
	account.Open(s, account.Options[offHeapStore]{
		Kind: "gomem.MemoryAllocator", Sampler: sampler.New(memyard.Debug{}), Stats: (*offHeapStore).figures,
		Finish: func(a *account.Account) { s.account = a },
	})
	return s
})

func (s *offHeapStore) figures() memyard.Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Committed = s.account.Committed()
	return stats
}

func (s *offHeapStore) take(size int) *lease {
	l := s.commit(size)
	l.made = registry.Here()
	if w := sampler.Of(s.account); sampler.Draw(w.Settings(), size).Sample {
		w.Note(l.memory)
	}
	return l
}

func (s *offHeapStore) commit(size int) *lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	var l *lease
	var pages []byte
	if cutsFromRegions && size < BuddySize {
		l, pages = s.cut(size)
	} else {
		l, pages = s.mapWhole(size)
	}
	if err := vmem.Commit(pages); err != nil {
		s.reuse(l)
		panic(refused(err))
	}
	s.stats.Live += l.footprint()
	s.stats.Allocs++
	// Without enable_mmap no page goes back, so the charge stays at its peak.
	_ = s.account.Charge(account.Mapped, max(s.stats.Live-s.account.Committed(), 0)) // there is no budget to spend
	return l
}

// cut returns a slab from a region, and the pages that it reaches into.
func (s *offHeapStore) cut(size int) (l *lease, pages []byte) {
	for i := 0; ; i++ {
		if i == len(s.regions) {
			s.regions = append(s.regions, &region{s.reserve(BuddySize), extent.NewBuddy(BuddySize, 1<<MinPowerOf2)})
		}
		r := s.regions[i]
		if offset, ok := r.books.Alloc(int64(size)); ok {
			start, page := int(offset), vmem.PageSize()
			return &lease{memory: r.memory[start:][:size:size], region: r},
				r.memory[xunsafe.AlignDown(start, page):xunsafe.AlignUp(start+size, page)]
		}
	}
}

// mapWhole returns a slab with a mapping of its own, and its pages. Lengths are
// rounded up so that idle mappings fit later slabs.
func (s *offHeapStore) mapWhole(size int) (l *lease, pages []byte) {
	length := max(size, vmem.PageSize(), 1<<bits.Len(uint(size-1))) // size, if the shift overflows
	var mapping []byte
	if idle := s.idleMappings[length]; len(idle) > 0 {
		mapping, s.idleMappings[length] = idle[len(idle)-1], idle[:len(idle)-1]
	} else {
		mapping = s.reserve(length)
	}
	memory := mapping[:size:size]
	return &lease{memory: memory, mapping: mapping}, vmem.WholePages(memory)
}

func (s *offHeapStore) reserve(size int) []byte {
	huge, align := mapsSlabs && size >= vmem.HugePageSize, 0
	if huge {
		align = vmem.HugePageSize
	}
	mapping, err := vmem.Reserve(size, align)
	if err != nil {
		panic(refused(err))
	}
	s.stats.Reserved += int64(len(mapping))
	if huge {
		vmem.UseHugePages(mapping)
	}
	return mapping
}

func refused(err error) error { return fmt.Errorf("gomem: %w", account.Refused(err)) }

func (s *offHeapStore) put(l *lease) {
	sampler.Of(s.account).Forget(xunsafe.Address(l.memory), len(l.memory))
	if mapsSlabs {
		vmem.Discard(l.ownPages())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Live -= l.footprint()
	s.stats.Frees++
	if mapsSlabs {
		s.account.Refund(account.Mapped, l.footprint())
	}
	if l.live > 0 {
		if s.quarantine = append(s.quarantine, l); len(s.quarantine) <= quarantined {
			return
		}
		l = s.quarantine[0]
		s.quarantine = slices.Delete(s.quarantine, 0, 1)
	}
	s.reuse(l)
}

// ownPages returns the pages that the slab shares with no other. A block of a
// region is aligned to its size, so one over half a page has whole pages.
func (l *lease) ownPages() []byte {
	if l.region != nil && len(l.memory) <= vmem.PageSize()/2 {
		return nil
	}
	return vmem.WholePages(l.memory)
}

// footprint returns the bytes that the slab may make resident.
func (l *lease) footprint() int64 { return int64(max(len(l.memory), len(l.ownPages()))) }

func (s *offHeapStore) reuse(l *lease) {
	if r := l.region; r != nil {
		offset := xunsafe.Address(l.memory) - xunsafe.Address(r.memory)
		_ = r.books.Free(int64(offset), int64(len(l.memory))) // a lease ends once, so this is a whole block
		return
	}
	s.idleMappings[len(l.mapping)] = append(s.idleMappings[len(l.mapping)], l.mapping)
}
