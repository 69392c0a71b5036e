//go:build !disable_rm

package gomem

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	// quarantined is how many slabs that were recycled with live bytes are held back
	// from reuse. A late Free of those bytes would otherwise hit the next slab.
	quarantined = 8

	// mostPooled is how many idle slabs of each pooled size keep their pages, so
	// that recycling one and getting another needs no system call.
	mostPooled = 32
)

// An offHeapStore supplies the slabs of the whole process under the tags
// enable_mmap and enable_buddy. It never unmaps, because callers read bytes
// after they have freed them.
type offHeapStore struct {
	account *account.Account
	live    atomic.Int64 // the footprint of the slabs in use

	mu            invariant.Mutex[invariant.CompatBooks]
	mappings      account.Lasting
	buddies       []*buddyMapping
	pooled        [len(pooledSizes)][]*lease
	quarantine    []*lease // oldest first
	allocs, frees uint64
}

var offHeap = sync.OnceValue(func() *offHeapStore {
	s := new(offHeapStore)
	account.Open(s, account.Options[offHeapStore]{
		Kind: "gomem.MemoryAllocator", Budget: fixBudget(), Sampler: sampler.New(memyard.Debug{}),
		Stats: (*offHeapStore).figures, Trim: (*offHeapStore).trim, Idle: (*offHeapStore).idle, NotesIdle: true,
		Finish: func(a *account.Account) { s.account, s.mappings.Account = a, a },
	})
	return s
})

func (s *offHeapStore) figures() memyard.Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return memyard.Stats{
		Live: s.live.Load(), Committed: s.account.Committed(), Reserved: s.account.Reserved.Load(),
		Allocs: s.allocs, Frees: s.frees,
	}
}

func (s *offHeapStore) idle() int64 { return s.account.Committed() - s.live.Load() }

func (s *offHeapStore) take(size int) *lease {
	// Address space is reserved for good, so a hopeless request must not get that far.
	// Without enable_mmap, pages that are charged already may serve it.
	if mapsSlabs && size > MaxBlockSize {
		if err := s.account.Admit(int64(size)); err != nil {
			panic(fmt.Errorf("gomem: %w", err))
		}
	}
	l, err := s.tryTake(size)
	if err != nil {
		err = account.Retry(err, func() (err error) {
			l, err = s.tryTake(size)
			return err
		})
	}
	if err != nil {
		panic(fmt.Errorf("gomem: %w", err))
	}
	l.made = registry.Here()
	s.account.Sampler().NoteChunk(l.memory)
	return l
}

func (s *offHeapStore) tryTake(size int) (l *lease, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := poolIndex(size); i >= 0 && len(s.pooled[i]) > 0 {
		last := len(s.pooled[i]) - 1
		l = s.pooled[i][last]
		s.pooled[i] = slices.Delete(s.pooled[i], last, last+1)
	} else if l, err = s.newLease(size); err != nil {
		return nil, err
	}
	s.live.Add(l.footprint())
	s.allocs++
	return l, nil
}

func (s *offHeapStore) newLease(size int) (l *lease, err error) {
	l = emptyLease(size)
	if cutsWithBuddy && size < BuddySize {
		err = s.cut(l)
	} else if l.mapping, err = s.mappings.Get(size, account.HugePages); err == nil {
		l.memory = l.mapping[:size:size]
	}
	if err != nil {
		return nil, err
	}
	if l.buddy != nil {
		err = l.buddy.commit(s.account, l.memory)
	} else {
		err = s.account.Commit(vmem.WholePages(l.memory))
	}
	if err != nil {
		s.reuseAddresses(l)
		return nil, err
	}
	// Unlike a cleanup, a finalizer can stay in place while the lease is pooled.
	runtime.SetFinalizer(l, (*lease).abandon)
	l.hasPages = true
	return l, nil
}

// cut gives l a block of the first buddy mapping that has room.
func (s *offHeapStore) cut(l *lease) error {
	for i := 0; ; i++ {
		if i == len(s.buddies) {
			b, err := newBuddyMapping(&s.mappings)
			if err != nil {
				return err
			}
			s.buddies = append(s.buddies, b)
		}
		if l.memory = s.buddies[i].cut(l.size); l.memory != nil {
			l.buddy = s.buddies[i]
			return nil
		}
	}
}

// put takes back a slab. Unless it is of a pooled size, its pages go at once, even
// if its addresses wait in quarantine.
func (s *offHeapStore) put(l *lease) {
	s.account.Sampler().Forget(xunsafe.Address(l.memory), l.size)
	invariant.NotNegative(s.live.Add(-l.footprint()), "the live bytes of gomem")
	if poolIndex(l.size) >= 0 {
		defer s.account.NoteIdle()
	} else if !l.sharesAPage() {
		s.dropPages(l) // this may take long, so it comes before the lock
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frees++
	if l.live > 0 {
		if s.quarantine = append(s.quarantine, l); len(s.quarantine) <= quarantined {
			return
		}
		l = s.quarantine[0]
		s.quarantine = slices.Delete(s.quarantine, 0, 1)
	}
	if i := poolIndex(l.size); i >= 0 && l.hasPages && len(s.pooled[i]) < mostPooled {
		l.freeAll()
		s.pooled[i] = append(s.pooled[i], l)
	} else {
		s.release(l)
	}
}

// trim gives back the pages of the slabs that are pooled or in quarantine.
func (s *offHeapStore) trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, leases := range s.pooled {
		for _, l := range leases {
			s.release(l)
		}
		s.pooled[i] = nil
	}
	for _, l := range s.quarantine {
		s.dropPages(l)
	}
}

func (s *offHeapStore) release(l *lease) {
	runtime.SetFinalizer(l, nil)
	s.dropPages(l)
	s.reuseAddresses(l)
}

// dropPages needs the lock if the slab shares a page. Without enable_mmap the pages
// stay, as they do in GoMem, and so does their charge.
func (s *offHeapStore) dropPages(l *lease) {
	switch {
	case !mapsSlabs || !l.hasPages:
		return
	case l.buddy != nil:
		l.buddy.discard(s.account, l.memory)
	default:
		s.account.Discard(vmem.WholePages(l.memory))
	}
	l.hasPages = false
}

func (s *offHeapStore) reuseAddresses(l *lease) {
	if l.buddy != nil {
		l.buddy.free(l.memory)
	} else {
		s.mappings.Put(l.mapping)
	}
}

// sharesAPage is false above half a page, since a buddy block is aligned to its size.
func (l *lease) sharesAPage() bool { return l.buddy != nil && l.size <= vmem.PageSize()/2 }

// footprint returns the bytes that an off-heap slab may make resident.
func (l *lease) footprint() int64 {
	if l.sharesAPage() {
		return int64(l.size)
	}
	return int64(xunsafe.AlignUp(l.size, vmem.PageSize()))
}

// abandon runs when an off-heap slab was collected without Recycle. If it has
// live bytes, nothing tells whether a slice of them is still held, so it stays.
func (l *lease) abandon() {
	if l.live == 0 {
		runtime.SetFinalizer(l, (*lease).abandon) // in case it is pooled
		l.end()
		return
	}
	registry.Report(fmt.Errorf("%w: a gomem slab of %d bytes was dropped without Recycle while %d were live; it was made at\n%s",
		memyard.ErrLeak, l.size, l.live, strings.TrimSuffix(l.made.String(), "\n")))
}

// fixBudget returns the budget of the slabs, which cannot change from now on.
func fixBudget() *memyard.Budget {
	slabBudget.Lock()
	defer slabBudget.Unlock()
	slabBudget.isFixed = true
	return slabBudget.budget
}
