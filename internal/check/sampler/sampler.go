// Package sampler keeps an allocator's records of single blocks: a sample for the
// profile, all of them to find leaks, and checked blocks to find misuse.
//
// An allocator counts down to the next sample and the next guard on its fast
// path. It passes a block that is due for a sample to Note, and gets one that is
// due for a check from AllocChecked. Either block is then watched: the allocator
// must tell the Sampler when it is freed.
//
// There are three kinds of watched block, of which the last two are checked:
//
//	sampled   the allocator's own, with a record of its stack
//	guarded   from package guard, while the allocator holds a stand-in of that
//	          size, so that its figures, budget and failures stay as they would be
//	poisoned  the allocator's own, followed by a red zone: some bytes filled with a
//	          pattern. When freed, the block is filled too and waits in a queue, the
//	          quarantine. A changed pattern shows a write past the end or after free
//
// A byte pool can free part of a block. Each part, live or freed, is then a piece
// with a record of its own.
//
// The Sampler's lock is hidden from the race detector, so whatever it guards is
// kept out of maps and touched only by go:norace functions. It is never held
// during a call into the allocator or a report.
package sampler

import (
	"math"
	"math/rand/v2"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Source is the allocator under a Sampler. It is passed to each call, so that
// the Sampler does not keep it alive.
type Source interface {
	// AllocWatched returns a block whose free the allocator will send to the Sampler.
	AllocWatched(n, align int, zero bool) ([]byte, error)

	// FreeWatched really frees it.
	FreeWatched(b []byte) error
}

// A Sampler belongs to one allocator. Any goroutine may call it.
type Sampler struct {
	owner      *registry.Owner
	own        registry.Settings
	hasRecords atomic.Bool // never goes back to false

	mu         invariant.Mutex[invariant.Sampler]
	records    tree
	quarantine quarantine
	views      int // calls of View
	checks     int // calls of AllocChecked that succeeded
	// The Source counts red zones and quarantined blocks as live, and the user does
	// not. Adjust adds these offsets to its figures.
	liveOffset  int64
	freesOffset uint64
	checked     memyard.Stats // Live, Allocs and Frees of the checked blocks alone
}

// New returns a Sampler for account.Options.
func New(debug memyard.Debug) *Sampler { return &Sampler{own: registry.Settings(debug)} }

// Of returns the Sampler that an account was opened with.
func Of(a *account.Account) *Sampler { return a.Sampler().(*Sampler) }

// Attach names the allocator, before any other call.
func (w *Sampler) Attach(owner *registry.Owner) {
	w.owner = owner
	w.Settings() // a misspelt MEMYARD is reported now, while no lock is held
}

// Settings returns those in force.
//
//go:norace
func (w *Sampler) Settings() registry.Settings { return w.own.WithDefaults() }

//go:norace
func (w *Sampler) lock() {
	xunsafe.HideSync()
	w.mu.Lock()
}

//go:norace
func (w *Sampler) unlock() {
	w.mu.Unlock()
	xunsafe.ShowSync()
}

// A Countdown says when the next block is due. Its counts are drawn from an
// exponential distribution, which has no memory, so it may be thrown away and
// drawn afresh at any time without biasing the sample.
type Countdown struct {
	Bytes  int // a block of at least this many is sampled
	Blocks int // this many pass before one is guarded
}

// Due is what is to be done with one block.
type Due struct {
	Sample bool // pass it to Note, unless it is also to be checked
	Check  bool // get it from AllocChecked
}

// NewCountdown draws a Countdown.
func NewCountdown(s registry.Settings) Countdown { return Countdown{nextSample(s), nextGuard(s)} }

// Pass counts down by a block of n bytes.
//
//go:norace
func (c *Countdown) Pass(s registry.Settings, n int) Due {
	due := Due{n >= c.Bytes && (s.ProfileRate > 0 || s.TracksAll()), c.Blocks == 0 && s.GuardEvery > 0}
	if c.Bytes -= n; c.Bytes <= 0 {
		c.Bytes = nextSample(s)
	}
	if c.Blocks--; c.Blocks < 0 {
		c.Blocks = nextGuard(s)
	}
	return due
}

// Draw decides for one block, where the allocator keeps no Countdown.
func Draw(s registry.Settings, n int) Due {
	return Due{n >= nextSample(s) && (s.ProfileRate > 0 || s.TracksAll()), nextGuard(s) == 0}
}

const never = math.MaxInt32

func nextSample(s registry.Settings) int {
	switch {
	case s.TracksAll():
		return 0
	case s.ProfileRate <= 0:
		return never
	}
	return int(min(math.Ceil(rand.ExpFloat64()*float64(s.ProfileRate)), never))
}

func nextGuard(s registry.Settings) int {
	if s.GuardEvery <= 0 {
		return never
	}
	return int(min(rand.ExpFloat64()/-math.Log1p(-1/float64(s.GuardEvery)), never))
}

// weightOf returns how many blocks a sampled one of n bytes stands for.
func weightOf(s registry.Settings, n int) float64 {
	if s.TracksAll() || s.ProfileRate <= 0 {
		return 1
	}
	return -1 / math.Expm1(-float64(n)/float64(s.ProfileRate))
}

// Note records a sampled block.
func (w *Sampler) Note(b []byte) {
	w.add(record{addr: xunsafe.Address(b), size: len(b), weight: weightOf(w.Settings(), len(b)), allocated: registry.Here()})
}

// NoteChunk records a chunk if it is due for a sample.
func (w *Sampler) NoteChunk(b []byte) {
	if Draw(w.Settings(), len(b)).Sample {
		w.Note(b)
	}
}

// Lend records an arena that a pool has lent, under an address that no other
// record of the pool has. Drop ends the loan.
func (w *Sampler) Lend(id uintptr, at *registry.Site) {
	w.add(record{addr: id, size: 1, isLoan: true, allocated: at})
}

//go:norace
func (w *Sampler) add(r record) {
	if r.weight > 0 {
		// Round at random: rounding to the nearest would count 1.58 blocks as 2 every time.
		r.allocated.Count(w.owner, int64(r.weight*float64(r.size)), int64(r.weight+float64(rand.Float32())))
	}
	w.insert(r)
}

//go:norace
func (w *Sampler) insert(r record) {
	w.lock()
	if !w.hasRecords.Load() {
		w.hasRecords.Store(true)
	}
	w.records.insert(r)
	w.unlock()
}

// HasRecords reports whether any block was ever recorded.
func (w *Sampler) HasRecords() bool {
	xunsafe.HideSync()
	has := w.hasRecords.Load()
	xunsafe.ShowSync()
	return has
}

// Drop removes the record that starts at addr, if there is one. It must not be
// that of a checked block.
//
//go:norace
func (w *Sampler) Drop(addr uintptr) {
	if !w.HasRecords() {
		return
	}
	w.lock()
	if r := w.records.floor(addr); r != nil && r.addr == addr {
		w.records.remove(r)
	}
	w.unlock()
}

// Take is Drop for a block that is about to move, which may fail. Its record must
// go first, since the old address can be handed out again at once.
//
//go:norace
func (w *Sampler) Take(addr uintptr) (putBack func()) {
	w.lock()
	defer w.unlock()
	r := w.records.floor(addr)
	if r == nil || r.addr != addr {
		return func() {}
	}
	taken := *r
	w.records.remove(r)
	return func() { w.insert(taken) }
}

// Forget drops a range from the sampled records, which it may cut or split.
//
//go:norace
func (w *Sampler) Forget(addr uintptr, n int) {
	if !w.HasRecords() {
		return
	}
	w.lock()
	defer w.unlock()
	end := addr + uintptr(n)
	for r := w.records.floor(end - 1); r != nil && r.checked == nil && r.end() > addr; r = w.records.floor(end - 1) {
		w.records.remove(w.records.isolate(r, max(r.addr, addr), min(r.end(), end)))
	}
}

// Adjust turns the Source's figures into the user's, without the red zones and
// the blocks in quarantine.
//
//go:norace
func (w *Sampler) Adjust(s *memyard.Stats) {
	w.lock()
	if s.Allocs == w.checked.Allocs {
		// Every block was checked, so the Sampler's own counts will do. The offsets would
		// be wrong for a moment while a Drain, which any owner can cause, frees a block.
		s.Live, s.Frees = w.checked.Live, w.checked.Frees
	} else {
		s.Live = max(s.Live+w.liveOffset, 0)
		s.Frees += w.freesOffset
	}
	w.unlock()
}
