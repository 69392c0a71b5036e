package frozen

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/registry"
)

// A lease is what lasts as long as a copy does: its charge to the budget, and what
// its image points to in ordinary memory. It never refers to the image, which could
// then not be collected.
type lease struct {
	options   Options
	isChecked bool
	account   *account.Account // nil until there is something to charge
	sampler   *imageSampler
	kept      []unsafe.Pointer
	isSealed  bool // the collector will end it
}

// budgetedLeases counts the leases that the collector will end, to some budget's gain.
var budgetedLeases atomic.Int64

func newLease(o Options) *lease {
	o.Report = nil // it must not be kept alive
	return &lease{options: o, isChecked: registry.Settings(o.Debug).WithDefaults().ChecksAll()}
}

func (l *lease) charge(bytes uint64) {
	if o := l.options; l.account == nil {
		l.sampler = &imageSampler{Sampler: sampler.New(o.Debug)}
		l.account = account.Open(l, account.Options[lease]{
			Kind: "frozen", Name: o.Name, Budget: o.Budget, Sampler: l.sampler, NoClose: true,
		})
	}
	n := int64(min(bytes, math.MaxInt64))
	if l.account.Admit(n) != nil && n <= l.options.Budget.Limit() && budgetedLeases.Load() > 0 {
		l.collectFor(n)
	}
	if err := l.account.Reserve(account.GoHeap, n); err != nil {
		fail(err)
	}
}

// chargeOrdinary is charge for an ordinary copy, which Go's own profile shows already.
func (l *lease) chargeOrdinary(bytes uint64) {
	if l.options.Budget != nil && bytes > 0 {
		l.charge(bytes)
	}
}

// collectFor gives copies that nobody uses the time to return n bytes. An image takes
// one collection to lose its protection and another to be freed, and after each the
// runtime's goroutines need a moment. A third allows for their being slow.
func (l *lease) collectFor(n int64) {
	for range 3 {
		runtime.GC()
		for range 10 {
			if l.account.Admit(n) == nil {
				return
			}
			time.Sleep(time.Millisecond)
		}
	}
}

// hold takes over what builders have kept. It holds each thing once, or a collection
// would take as long as there are references to a few hundred time zones.
func (l *lease) hold(builders []*builder) {
	var all []unsafe.Pointer
	for _, b := range builders {
		all = append(all, b.kept...)
	}
	slices.SortFunc(all, func(a, b unsafe.Pointer) int { return cmp.Compare(uintptr(a), uintptr(b)) })
	l.kept = slices.Clone(slices.Compact(all))
}

// endWith has the lease end when an object is freed.
func (l *lease) endWith(object *byte) {
	if l.account == nil || object == nil {
		return
	}
	l.isSealed = true
	if l.options.Budget != nil {
		budgetedLeases.Add(1)
	}
	runtime.AddCleanup(object, (*lease).end, l)
}

func (l *lease) end() {
	l.close()
	if l.options.Budget != nil {
		budgetedLeases.Add(-1)
	}
}

// abandon undoes the charge of a copy that failed or needs none.
func (l *lease) abandon() {
	if !l.isSealed {
		l.close()
	}
}

func (l *lease) close() {
	if l.account != nil {
		l.sampler.forget()
		l.account.Close()
	}
}
