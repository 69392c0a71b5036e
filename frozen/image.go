package frozen

import (
	"math"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An image is one object of the Go heap, without pointers as far as the collector
// knows, into which a value is being built:
//
//	| header | writable area | up to a page | read-only area, in whole pages |
//
// The header is never handed out. So no finalizer of the user's can take the place
// of ours, which the runtime allows only at the start of an object.
type image struct {
	block              []byte
	protected          []byte // the pages of the read-only area
	writable, readOnly area
	lease              *lease
	filled             func()
	isExhausted        atomic.Bool
}

const (
	headerSize = 64

	// An image costs two of the process's mappings, of which Linux allows 65,530.
	mostImages = 8192

	wasteShare = 256
)

// images counts those that the collector has not yet found unreachable.
var images atomic.Int64

// whyNoImage says why a value of this cost is better left in ordinary memory, or returns "".
func whyNoImage(cost costs, isChecked bool) string {
	leastSize := uint64(16 * vmem.PageSize())
	switch {
	case !vmem.CanMakeReadOnly: // a stray store would hide a pointer from the collector
		return becauseUnprotected
	case cost.total() == 0, cost.total() < leastSize && !isChecked:
		return becauseSmall
	case images.Load() >= mostImages:
		return becauseManyImages
	}
	return ""
}

// An area is a part of an image, which workers take in pieces.
type area struct {
	start           uintptr
	size, pieceSize uint64
	used            atomic.Uint64
	isExhausted     *atomic.Bool
}

// plan leaves room for what so many workers may waste at the ends of their pieces.
func (a *area) plan(cost uint64, workers int) {
	a.size = cost
	if piece := min(cost/64/uint64(workers), 256<<10) &^ (alignment - 1); piece >= 4<<10 {
		a.pieceSize = piece
		a.size = padded(cost + cost/(wasteShare-1) + uint64(workers)*piece)
	}
}

func (a *area) take(size uint64) uintptr {
	if size <= a.size {
		if end := a.used.Add(size); end <= a.size {
			return a.start + uintptr(end-size)
		}
	}
	a.isExhausted.Store(true)
	panic(failure{errChanged})
}

// newImage charges for an image with room for cost, and makes it.
func newImage(cost costs, workers int, l *lease) *image {
	m := &image{lease: l}
	m.writable.plan(cost.writable, workers)
	m.readOnly.plan(cost.readOnly, workers)
	page := uint64(vmem.PageSize())
	protectedSize := (m.readOnly.size + page - 1) &^ (page - 1)
	size := headerSize + m.writable.size + page + protectedSize
	if size > math.MaxInt {
		failTooLarge()
	}
	l.charge(size)
	if err := vmem.CheckGoSize(int(size)); err != nil {
		fail(account.Refused(err))
	}
	m.block, m.filled = vmem.NewHeapBlock(int(size))

	rest := m.block[headerSize+m.writable.size:]
	m.protected = rest[xunsafe.Padding(rest, int(page)):][:protectedSize]
	m.writable.start, m.readOnly.start = xunsafe.Address(m.block)+headerSize, xunsafe.Address(m.protected)
	m.writable.isExhausted, m.readOnly.isExhausted = &m.isExhausted, &m.isExhausted
	return m
}

func (m *image) newBuilder() builder {
	return builder{image: m, readOnly: cursor{area: &m.readOnly}, writable: cursor{area: &m.writable}}
}

func (m *image) holds(addr uintptr) bool {
	return addr-xunsafe.Address(m.block) < uintptr(len(m.block))
}

// seal hands the image, and with it the lease, to the collector. It reports whether
// the image is read-only; if not, it must not be given to the user.
//
// The protection has to go before Go reuses the memory, and only a finalizer runs
// early enough. The lease has to last for as long as any finalizer can still reach
// the image, and only a cleanup runs late enough.
func (m *image) seal(builders []*builder) bool {
	m.lease.hold(builders)
	m.lease.sampler.watch(m, builders)
	images.Add(1)
	offset := xunsafe.Address(m.protected) - xunsafe.Address(m.block)
	runtime.SetFinalizer(&m.block[0], protection{offset, len(m.protected)}.lift)
	m.lease.endWith(&m.block[0])
	return len(m.protected) == 0 || makeReadOnly(m.protected) == nil
}

// These are variables so that tests can have the OS refuse.
var makeReadOnly, makeWritable = vmem.MakeReadOnly, vmem.MakeWritable

// A protection is the read-only pages of an image, without a pointer to them.
type protection struct {
	offset uintptr
	size   int
}

func (p protection) lift(block *byte) {
	pages := xunsafe.BytesAt(uintptr(unsafe.Pointer(block))+p.offset, p.size)
	if p.size > 0 && makeWritable(pages) != nil {
		// At the limit on mappings this can fail. Keep the image for another collection.
		runtime.SetFinalizer(block, p.lift)
		return
	}
	images.Add(-1)
}
