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
	"github.com/memyard/memyard/internal/owner/hugepage"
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

	mu            invariant.Mutex[invariant.CompatTable]
	mappings      account.PermanentMappings
	buddies       []*buddyMapping
	pooled        [len(pooledSizes)][]*storage
	quarantine    []*storage // oldest first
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

func (s *offHeapStore) take(size int) *storage {
	// Address space is reserved for good, so a hopeless request must not get that far.
	// Without enable_mmap, pages that are charged already may serve it.
	if mapsSlabs && size > MaxBlockSize {
		if err := s.account.Admit(int64(size)); err != nil {
			panic(fmt.Errorf("gomem: %w", err))
		}
	}
	st, err := s.tryTake(size)
	if err != nil {
		err = account.Retry(err, account.OneCharge, func() (err error) {
			st, err = s.tryTake(size)
			return err
		})
	}
	if err != nil {
		panic(fmt.Errorf("gomem: %w", err))
	}
	st.made = registry.Here()
	s.account.Sampler().NoteChunk(st.memory)
	return st
}

func (s *offHeapStore) tryTake(size int) (st *storage, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := poolIndex(size); i >= 0 && len(s.pooled[i]) > 0 {
		last := len(s.pooled[i]) - 1
		st = s.pooled[i][last]
		s.pooled[i] = slices.Delete(s.pooled[i], last, last+1)
	} else if st, err = s.newStorage(size); err != nil {
		return nil, err
	}
	s.live.Add(st.footprint())
	s.allocs++
	return st, nil
}

func (s *offHeapStore) newStorage(size int) (st *storage, err error) {
	st = emptyStorage(size)
	if cutsWithBuddy && size < BuddySize {
		err = s.cut(st)
	} else if st.mapping, err = s.mappings.Get(size); err == nil {
		st.memory = st.mapping[:size:size]
	}
	if err != nil {
		return nil, err
	}
	if st.buddy != nil {
		err = st.buddy.commit(s.account, st.memory)
	} else {
		err = s.account.Commit(vmem.WholePages(st.memory))
	}
	if err != nil {
		s.reuseAddresses(st)
		return nil, err
	}
	if mapsSlabs {
		hugepage.Advise(st.memory)
	}
	// Unlike a cleanup, a finalizer can stay in place while the storage is pooled.
	runtime.SetFinalizer(st, (*storage).abandon)
	st.hasPages = true
	return st, nil
}

// cut gives st a block of the first buddy mapping that has room.
func (s *offHeapStore) cut(st *storage) error {
	for i := 0; ; i++ {
		if i == len(s.buddies) {
			b, err := newBuddyMapping(&s.mappings)
			if err != nil {
				return err
			}
			s.buddies = append(s.buddies, b)
		}
		if st.memory = s.buddies[i].cut(st.size); st.memory != nil {
			st.buddy = s.buddies[i]
			return nil
		}
	}
}

// put takes back a slab. Unless it is of a pooled size, its pages go at once, even
// if its addresses wait in quarantine.
func (s *offHeapStore) put(st *storage) {
	s.account.Sampler().Forget(xunsafe.Address(st.memory), st.size)
	invariant.NotNegative(s.live.Add(-st.footprint()), "the live bytes of gomem")
	if poolIndex(st.size) >= 0 {
		defer s.account.NoteIdle()
	} else if !st.sharesAPage() {
		s.dropPages(st) // this may take long, so it comes before the lock
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frees++
	if st.live > 0 {
		if s.quarantine = append(s.quarantine, st); len(s.quarantine) <= quarantined {
			return
		}
		st = s.quarantine[0]
		s.quarantine = slices.Delete(s.quarantine, 0, 1)
	}
	if i := poolIndex(st.size); i >= 0 && st.hasPages && len(s.pooled[i]) < mostPooled {
		st.freeAll()
		s.pooled[i] = append(s.pooled[i], st)
	} else {
		s.release(st)
	}
}

// trim gives back the pages of the slabs that are pooled or in quarantine.
func (s *offHeapStore) trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, list := range s.pooled {
		for _, st := range list {
			s.release(st)
		}
		s.pooled[i] = nil
	}
	for _, st := range s.quarantine {
		s.dropPages(st)
	}
}

func (s *offHeapStore) release(st *storage) {
	runtime.SetFinalizer(st, nil)
	s.dropPages(st)
	s.reuseAddresses(st)
}

// dropPages needs the lock if the slab shares a page. Without enable_mmap the pages
// stay, as they do in GoMem, and so does their charge.
func (s *offHeapStore) dropPages(st *storage) {
	switch {
	case !mapsSlabs || !st.hasPages:
		return
	case st.buddy != nil:
		st.buddy.discard(s.account, st.memory)
	default:
		s.account.Discard(vmem.WholePages(st.memory))
	}
	st.hasPages = false
}

func (s *offHeapStore) reuseAddresses(st *storage) {
	if st.buddy != nil {
		st.buddy.free(st.memory)
	} else {
		s.mappings.Put(st.mapping)
	}
}

// sharesAPage is false above half a page, since a buddy block is aligned to its size.
func (st *storage) sharesAPage() bool { return st.buddy != nil && st.size <= vmem.PageSize()/2 }

// footprint returns the bytes that an off-heap slab may make resident.
func (st *storage) footprint() int64 {
	if st.sharesAPage() {
		return int64(st.size)
	}
	return int64(xunsafe.AlignUp(st.size, vmem.PageSize()))
}

// abandon runs when an off-heap slab was collected without Recycle. If it has
// live bytes, nothing tells whether a slice of them is still held, so it stays.
func (st *storage) abandon() {
	if st.live == 0 {
		runtime.SetFinalizer(st, (*storage).abandon) // in case it is pooled
		st.end()
		return
	}
	leak := fmt.Errorf("%w: a gomem slab of %d bytes was dropped without Recycle while %d were live; it was made at\n%s",
		memyard.ErrLeak, st.size, st.live, strings.TrimSuffix(st.made.String(), "\n"))
	registry.FromCleanup(func() { registry.Report(leak) })
}

// fixBudget returns the budget of the slabs, which cannot change from now on.
func fixBudget() *memyard.Budget {
	slabBudget.Lock()
	defer slabBudget.Unlock()
	slabBudget.isFixed = true
	return slabBudget.budget
}
