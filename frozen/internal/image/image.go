package image

import (
	"math"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/liveimage"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/budget"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An image is laid out as
//
//	| header | writable area | up to a page | read-only area | packed maps | up to a page |
//
// The header is never handed out. So no finalizer of the user's can take the place
// of ours, which the runtime allows only at the start of an object.
const headerSize = 64

// The reasons for which a whole value is ordinary.
const (
	BecauseUnprotected = "the OS cannot make the memory read-only"
	BecauseManyImages  = "the process has too many images"
	BecauseManySmall   = "the value is small, and the process has too many small images"
	BecauseMixed       = "it points into the middle of something that must be ordinary"
)

// An image costs two of the process's mappings, of which Linux allows 65,530. A small value
// gains nothing by one, and has it only so that a store faults in a test as it would with real
// data. So those have a quota of their own, which also bounds the pages that they waste.
const (
	MostImages       = 8192
	MostSmall        = 1024
	mostSmallChecked = 8192
	smallPages       = 16
)

// These count the images that the collector has not yet found unreachable.
var (
	Images      atomic.Int64
	SmallImages atomic.Int64
)

// hasNewImage says that one was made since a full quota last forced a collection.
var hasNewImage atomic.Bool

// These are variables so that tests can have the OS refuse.
var (
	MakeReadOnly = vmem.MakeReadOnly
	MakeWritable = vmem.MakeWritable
)

// Seal ends the value and charges for it. If it returns a reason, the value must not be
// used, and has to be built again in ordinary memory.
func (b *Builder) Seal() (whyOrdinary string) {
	b.resolveSince(progress{})
	b.releaseIndex()
	if b.pointsOut {
		return BecauseMixed
	}
	if b.staged > 0 {
		return b.sealImage()
	}
	b.runLater()
	// Go's own profile shows an ordinary copy well enough, but long strings are frozen data.
	hasText := b.WhyOrdinary == "" && b.text.size >= smallPages*uint64(vmem.PageSize())
	if hasText || b.Budget != nil && b.size() > 0 {
		b.charge(b.size())
		if b.outermost == nil {
			b.outermost = b.text.pieces[0]
		}
		if hasText {
			b.holdings.sampler.show(uintptr(b.outermost), b.text.size)
		}
		b.holdings.endWith((*byte)(b.outermost))
	}
	b.Tally.total(b, 0, 0)
	return ""
}

func (b *Builder) runLater() {
	for _, f := range b.later {
		f()
	}
}

func (b *Builder) sealImage() (whyOrdinary string) {
	page := uint64(vmem.PageSize())
	isSmall, count, most, why := b.original < smallPages*page, &Images, int64(MostImages), BecauseManyImages
	if isSmall {
		if count, most, why = &SmallImages, MostSmall, BecauseManySmall; b.isChecked || b.IsRehearsal {
			most = mostSmallChecked
		}
	}
	// A test that makes little garbage could fill the quota with dead images, and then miss a store.
	if count.Load() >= most && (b.isChecked || b.IsRehearsal) && hasNewImage.Swap(false) {
		budget.CollectGarbage()
	}
	if count.Load() >= most {
		return why
	}

	writable, readOnly, packed := b.stage.size(writableArea), b.stage.size(readOnlyArea), b.stage.size(packedArea)
	if packed > 0 {
		packed += uint64(xunsafe.PackedPadding)
	}
	protectedSize := (readOnly + packed + page - 1) &^ (page - 1)
	size := headerSize + writable + page + protectedSize
	if size > math.MaxInt {
		FailTooLarge()
	}
	if !isSmall {
		b.charge(size + b.ordinary + b.text.size)
	} else if b.Budget != nil || b.isChecked {
		b.charge(b.size())
	}
	if err := vmem.CheckGoSize(int(size)); err != nil {
		layout.Fail(account.Refused(err))
	}
	block, filled := vmem.NewHeapBlock(int(size))
	defer filled()
	rest := block[headerSize+writable:]
	protected := rest[xunsafe.Padding(rest, int(page)):][:protectedSize]
	start, protectedStart := xunsafe.Address(block), xunsafe.Address(rest)+uintptr(xunsafe.Padding(rest, int(page)))
	live := liveimage.New(start, uintptr(size))
	b.stage.move([areaCount]uintptr{start + headerSize, protectedStart, protectedStart + uintptr(readOnly)}, live)
	b.finishMoved()
	b.Tally.total(b, size, writable)

	// The protection has to go before Go reuses the memory, and only a finalizer runs
	// early enough. The holdings have to last for as long as any finalizer can still reach
	// the image, and only a cleanup runs late enough.
	count.Add(1)
	hasNewImage.Store(true)
	live.Publish()
	runtime.SetFinalizer(&block[0], protection{live, protectedStart - start, len(protected), count}.lift)
	b.handOver(block)
	if len(protected) > 0 && MakeReadOnly(protected) != nil {
		return BecauseUnprotected
	}
	return ""
}

// finishMoved does all that had to wait for final addresses.
func (b *Builder) finishMoved() {
	for _, p := range b.patches {
		*p.slot = xunsafe.Pointer(b.stage.moved(p.target))
	}
	for _, r := range b.rehashes {
		b.buildAgain(r)
	}
	for i := range b.Records {
		if r := &b.Records[i]; r.object == nil {
			r.Start = b.stage.moved(r.Start)
		}
	}
	b.runLater()
}

// A protection is the read-only pages of an image, without a pointer to them.
type protection struct {
	live   *liveimage.Image
	offset uintptr
	size   int
	count  *atomic.Int64
}

func (p protection) lift(block *byte) {
	if p.size > 0 && MakeWritable(xunsafe.BytesAt(uintptr(unsafe.Pointer(block))+p.offset, p.size)) != nil {
		// At the limit on mappings this can fail. Keep the image for another collection.
		runtime.SetFinalizer(block, p.lift)
		return
	}
	p.live.Withdraw()
	p.count.Add(-1)
}
