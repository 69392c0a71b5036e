package pages

import (
	"errors"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	// Align is what every page's size and Ref are a multiple of.
	Align = 1 << 10

	// MaxBytes is the most that a pool holds. Every Ref is below it.
	MaxBytes = 1 << 42

	mappingSize = vmem.HugePageSize

	// leastForHugePages is the smallest pool that takes huge pages. In a smaller one,
	// a single huge page would be a large share of the limit.
	leastForHugePages = 32 << 20

	// patience is how many times a pool with a limit repeats a refusal before it asks
	// its budget again, unless the budget has room. Asking makes other owners trim,
	// and a full cache would otherwise ask on every write.
	patience = 4096
)

// ErrFull means that Options.Limit is reached.
var ErrFull = errors.New("page pool is full")

// A Ref names a byte of a pool: its mapping's number times the mapping size, plus
// its offset. There is no mapping 0, so the zero Ref means none.
type Ref uint64

// Options configure a Pool.
type Options struct {
	PageSize  int // a multiple of Align, at most 2 MiB
	HugePages bool

	// HugeWhenLarge lets GrowAhead add huge pages to a large pool. Unlike with
	// HugePages, granules stay small, so the last bytes of a limit are usable and Trim
	// still gives back single pages. It needs a Limit, and a PageSize that is a power of two.
	HugeWhenLarge bool

	// Limit caps the committed bytes. Only a pool with a limit lets At overlap
	// Take, because only its list of mappings never grows.
	Limit int64
}

// A Pool owns its pages until Reset. Any goroutine may call it.
type Pool struct {
	mappings []uintptr   // addresses, 0 where nothing is mapped
	full     atomic.Bool // set while Take can only return ErrFull, so that it skips the lock
	low      atomic.Bool // set when GrowAhead has work, so that it usually skips the lock
	_        [64]byte    // keeps the fields that every reader needs off the cache lines that are written

	mu          invariant.Mutex[invariant.Pages]
	options     Options
	account     *account.Account
	granuleSize int
	committed   int64
	granules    []granuleSet // the committed ones, by mapping
	firstGap    int          // no mapping before this one has an uncommitted granule
	idle        Ref          // a stack of committed pages, linked by their first word
	growth      sampler.Growth
	refusal     error
	refusals    int // how many more times to repeat refusal

	ahead         invariant.Mutex[invariant.PagesAhead] // taken before mu, and held while a mapping is committed but not yet idle
	aheadPause    int                                   // calls of Take before GrowAhead tries again
	idleBytes     int64
	firstUnmapped int // every mapping before this one is mapped
}

// A granuleSet has a bit for each granule of one mapping.
type granuleSet [mappingSize / (4 << 10) / 64]uint64

func (s *granuleSet) has(granule int) bool { return s[granule/64]&(1<<(granule%64)) != 0 }

func (s *granuleSet) flip(granule int) { s[granule/64] ^= 1 << (granule % 64) }

func (s *granuleSet) firstMissing() int {
	for i, word := range s {
		if ^word != 0 {
			return i*64 + bits.TrailingZeros64(^word)
		}
	}
	return len(s) * 64
}

// Init prepares an empty pool that charges a.
func (p *Pool) Init(a *account.Account, o Options) {
	tooSmall := o.Limit > 0 && o.Limit < leastForHugePages || a.Budget() != nil && a.Budget().Limit() < leastForHugePages
	o.HugePages = o.HugePages && vmem.HasHugePages() && !tooSmall
	o.HugeWhenLarge = o.HugeWhenLarge && vmem.HasHugePages() && !o.HugePages

	p.mu.Lock()
	defer p.mu.Unlock()
	p.options, p.account, p.firstGap, p.firstUnmapped = o, a, 1, 1
	p.granuleSize = mappingSize
	if !o.HugePages {
		p.granuleSize = xunsafe.AlignUp(o.PageSize, vmem.PageSize())
		for p.granuleSize%o.PageSize > p.granuleSize/32 {
			p.granuleSize += vmem.PageSize()
		}
		p.granuleSize = min(p.granuleSize, mappingSize)
	}
	p.mappings = make([]uintptr, 2+o.Limit/int64(mappingSize/p.granuleSize*p.granuleSize))
}

// Account returns the account that the pool charges.
func (p *Pool) Account() *account.Account { return p.account }

// At returns the memory at r, which lies in a page that is taken.
func (p *Pool) At(r Ref) unsafe.Pointer {
	return xunsafe.Pointer(p.mappings[r/mappingSize] + uintptr(r%mappingSize))
}

// Bytes returns the n bytes at r.
func (p *Pool) Bytes(r Ref, n int) []byte { return unsafe.Slice((*byte)(p.At(r)), n) }

// Take returns a page with any contents. It fails with ErrFull or
// memyard.ErrOutOfMemory.
func (p *Pool) Take() (Ref, error) {
	if p.full.Load() {
		return 0, ErrFull
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == 0 {
		if err := p.grow(); err != nil {
			return 0, err
		}
	}
	p.noteTake()
	return p.pop(), nil
}

// Give takes back a page.
func (p *Pool) Give(page Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.push(page)
	p.full.Store(false)
}

// AskAgain makes the next Take turn to the budget and the OS even if they have
// just refused.
func (p *Pool) AskAgain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusals = 0
}

func (p *Pool) push(page Ref) {
	*(*Ref)(p.At(page)), p.idle = p.idle, page
	p.idleBytes += int64(p.options.PageSize)
}

func (p *Pool) pop() Ref {
	page := p.idle
	p.idle = *(*Ref)(p.At(page))
	p.idleBytes -= int64(p.options.PageSize)
	invariant.NotNegative(p.idleBytes, "the idle bytes of a page pool")
	return page
}

// Stats returns what the account has committed and the pool has reserved.
func (p *Pool) Stats() memyard.Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.account == nil {
		return memyard.Stats{}
	}
	committed := p.account.Committed()
	return memyard.Stats{Committed: committed, Reserved: committed - p.committed + p.account.Reserved.Load()}
}
