package pages

import (
	"cmp"
	"errors"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	// Align is what every page's size and Ref are a multiple of.
	Align = 1 << 10

	// MaxBytes is the most that a pool holds. Every Ref is below it.
	MaxBytes = 1 << 42

	mappingSize = hugepage.Size

	// batch is the most pages that one call handles before it lets go of the lock.
	batch = 256
)

// ErrFull means that Options.Limit is reached.
var ErrFull = errors.New("page pool is full")

// A Ref names a byte of a pool: its mapping's number times the mapping size, plus
// its offset. There is no mapping 0, so the zero Ref means none.
type Ref uint64

// Options configure a Pool.
type Options struct {
	PageSize  int  // a multiple of Align, at most 2 MiB
	HugePages bool // as the owners' option of that name

	// Limit caps the committed bytes, unless it is 0.
	Limit int64

	// ForCache is for an owner that answers a refusal by evicting, and so meets one on
	// almost every write. Take and ChargeGoHeap then call no other owner, and are safe
	// under an inner lock. The owner calls Reclaim when Take returns ErrMustReclaim,
	// and calls GrowAhead itself.
	ForCache bool

	Mappings *Mappings // if set, the pool keeps it up to date
}

// A Pool owns its pages until Detach. Any goroutine may call it.
type Pool struct {
	// addresses has the start of each mapping, or 0. It grows by being replaced, so At
	// needs no lock: an older copy has every mapping that its reader can know of.
	addresses    atomic.Pointer[[]uintptr]
	full         atomic.Bool // set while Take can only return ErrFull, so that it skips the lock
	isLowOnPages atomic.Bool // set when GrowAhead has work, so that it usually skips the lock
	_            [64]byte    // keeps the fields that every reader needs off the cache lines that are written

	mu          invariant.Mutex[invariant.Pages] // guards what is not atomic below, and changes to committed and idleBytes
	options     Options
	account     *account.Account
	policy      hugepage.Policy
	granuleSize int
	committed   atomic.Int64
	detached    int64 // the part of committed that Detach has handed over
	kept        int64 // what Trim must leave committed; see Keep
	mappings    []mapping
	firstGap    int // no mapping before this one has an uncommitted granule
	growth      sampler.Growth

	refusal  atomic.Pointer[error] // the last one from the budget or the OS
	refusals atomic.Int32          // how many more times to repeat it

	// A page that is given back goes on the recent stack. Trim moves it from there to
	// its mapping's stack, where it stays if its granule is not wholly idle.
	recent    Ref
	idleBytes atomic.Int64
	withIdle  []int32 // mappings that may have idle pages
	untrimmed []int32 // mappings that have gained idle pages since they were trimmed

	// fetching is held while a huge page is committed but not yet idle, and is taken before
	// mu. It has no rank, because another goroutine may unlock it.
	fetching      sync.Mutex
	isFetching    atomic.Bool
	aheadPause    int // pages to take before GrowAhead tries again
	firstUnmapped int // every mapping before this one is reserved
}

type mapping struct {
	committed             granuleSet
	idle                  Ref  // a stack of pages, linked by their first word
	isWhole               bool // it is one huge page from GrowAhead, so the bytes after the last granule are committed too
	isListed, isUntrimmed bool
}

// A granuleSet has a bit for each granule of one mapping.
type granuleSet [mappingSize / (4 << 10) / 64]uint64

func (s *granuleSet) has(granule int) bool { return s[granule/64]&(1<<(granule%64)) != 0 }

func (s *granuleSet) flip(granule int) { s[granule/64] ^= 1 << (granule % 64) }

func (s *granuleSet) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

func (s *granuleSet) firstMissing() int {
	for i, word := range s {
		if ^word != 0 {
			return i*64 + bits.TrailingZeros64(^word)
		}
	}
	return len(s) * 64
}

// Init prepares an empty pool that charges a. The pool calls a.NoteIdle, so the
// account may be opened with NotesIdle, and with Trim and MostIdle as its hooks.
func (p *Pool) Init(a *account.Account, o Options) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.options, p.account, p.firstGap, p.firstUnmapped = o, a, 1, 1
	p.policy = hugepage.Choose(o.HugePages, min(cmp.Or(o.Limit, MaxBytes), a.LowestLimit()))
	grain := p.policy.Grain()
	p.granuleSize = xunsafe.AlignUp(o.PageSize, grain)
	for p.granuleSize%o.PageSize > p.granuleSize/32 && p.granuleSize < mappingSize {
		p.granuleSize += grain
	}
	if p.tailSize() > mappingSize/32 {
		p.policy = hugepage.Never // too much of each would be wasted
	}
	p.setAddresses(make([]uintptr, 2))
}

// Account returns the account that the pool charges.
func (p *Pool) Account() *account.Account { return p.account }

// At returns the memory at r, which lies in a page that is taken.
func (p *Pool) At(r Ref) unsafe.Pointer {
	return xunsafe.Pointer((*p.addresses.Load())[r/mappingSize] + uintptr(r%mappingSize))
}

// Bytes returns the n bytes at r.
func (p *Pool) Bytes(r Ref, n int) []byte { return unsafe.Slice((*byte)(p.At(r)), n) }

// Take returns a page with any contents. It fails with ErrFull or
// memyard.ErrOutOfMemory, or in a pool for a cache with ErrMustReclaim.
func (p *Pool) Take() (Ref, error) {
	if err := p.Refusal(); err != nil {
		return 0, err
	}
	if !p.options.ForCache {
		page, err := p.Reclaim()
		// This is GrowAhead for a caller that must not wait for the OS. The memory is committed
		// here, so that figures and profiles change only during the owner's calls.
		if err == nil && p.isLowOnPages.Load() {
			if start := p.beginFetch(); start != 0 {
				go p.fetch(start)
			}
		}
		return page, err
	}
	page, err := p.takeOrGrow()
	if err != nil && !errors.Is(err, ErrFull) {
		err = ErrMustReclaim
	}
	return page, err
}

// Give takes back a page.
func (p *Pool) Give(page Ref) { p.GiveAll(&List{first: page, last: page, count: 1}) }

// link returns the first word of a page that is idle or in a List.
func (p *Pool) link(page Ref) *Ref { return (*Ref)(p.At(page)) }

// noteIdle counts pages that have been put on a stack.
func (p *Pool) noteIdle(pages int64) {
	p.idleBytes.Add(pages * int64(p.options.PageSize))
	if p.full.Load() {
		p.full.Store(false)
	}
	p.account.NoteIdle()
}

// pop takes an idle page, of which there must be one.
func (p *Pool) pop() Ref {
	stack := &p.recent
	for *stack == 0 {
		m := &p.mappings[p.withIdle[len(p.withIdle)-1]]
		if stack = &m.idle; m.idle == 0 {
			p.withIdle, m.isListed = p.withIdle[:len(p.withIdle)-1], false
		}
	}
	page := *stack
	*stack = *p.link(page)
	invariant.NotNegative(p.idleBytes.Add(-int64(p.options.PageSize)), "the idle bytes of a page pool")
	p.noteTake()
	return page
}

// Idle returns the bytes of the pages that are committed and not taken.
func (p *Pool) Idle() int64 { return p.idleBytes.Load() }

// Committed returns the bytes that count towards the limit.
func (p *Pool) Committed() int64 { return p.committed.Load() }

// SetLimit changes Options.Limit. A pool that is over the limit only stops growing:
// its owner must give pages back and trim.
func (p *Pool) SetLimit(limit int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.options.Limit = limit
	p.full.Store(false)
}

// Stats returns what the account has committed and the pool has reserved.
func (p *Pool) Stats() memyard.Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.account == nil {
		return memyard.Stats{}
	}
	committed := p.account.Committed()
	return memyard.Stats{Committed: committed, Reserved: committed - p.Committed() + p.account.Reserved.Load()}
}
