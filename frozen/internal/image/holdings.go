package image

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/registry"
)

// holdings are what lasts as long as a copy does: its charge to the budget, and what its
// image points to in ordinary memory. They never lead to the image, which could then not
// be collected.
type holdings struct {
	account  *account.Account // nil if there is nothing to charge or report
	sampler  *imageSampler
	kept     []unsafe.Pointer
	isSealed bool // the collector will end them
}

func checksAll(d memyard.Debug) bool { return registry.Settings(d).WithDefaults().ChecksAll() }

func (b *Builder) charge(bytes uint64) {
	if b.holdings == nil {
		b.holdings = &holdings{sampler: &imageSampler{Sampler: sampler.New(b.Debug)}}
		b.holdings.account = account.Open(b.holdings, account.Options[holdings]{
			Kind: "frozen", Name: b.Name, Budget: b.Budget, Sampler: b.holdings.sampler, NoClose: true, Collected: true,
		})
	}
	if err := b.holdings.account.Reserve(account.GoHeap, int64(min(bytes, math.MaxInt64))); err != nil {
		layout.Fail(err)
	}
}

// handOver has the collector end the holdings with the image. They hold each thing once, or
// a collection would take as long as there are references to a few hundred time zones.
func (b *Builder) handOver(block []byte) {
	if b.holdings == nil {
		b.holdings = new(holdings)
	} else {
		b.holdings.sampler.watch(block, b)
	}
	slices.SortFunc(b.kept, func(a, b unsafe.Pointer) int { return cmp.Compare(uintptr(a), uintptr(b)) })
	b.holdings.kept = slices.Concat(slices.Compact(b.kept), b.text.pieces)
	b.holdings.endWith(&block[0])
}

// endWith has the holdings end when an object is freed.
func (h *holdings) endWith(object *byte) {
	h.isSealed = true
	runtime.AddCleanup(object, (*holdings).close, h)
}

// abandon undoes the charge of a copy that failed. h may be nil.
func (h *holdings) abandon() {
	if h != nil && !h.isSealed {
		h.close()
	}
}

func (h *holdings) close() {
	if h.account != nil {
		h.sampler.forget()
		h.account.Close()
	}
}
