package malloc

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Local is a faster way into a [Heap] for one goroutine at a time: it has a cache of
// small blocks to itself. Make one with [Heap.NewLocal]. A copy panics at its first
// call. No call but Close may overlap the heap's Close.
//
// The blocks are the heap's. They may be freed through the heap or any of its Locals,
// whichever made them, and they outlive the Local. Frees are checked as on the heap: of
// two that race, through any Locals, exactly one succeeds.
//
// No one else can empty a Local's cache, not even a spent budget. So it holds at most
// 1 MiB of free blocks, or 1/32 of the heap's budget if that is less, and all the Locals
// of a heap keep to an eighth of the budget, counted in the OS pages that their blocks could
// keep committed. A cache goes back on Close, when the Local's own request is refused, or
// after the Local is collected.
//
// A Local is a [memyard.Allocator]. An owner that is given one as its Backing uses the
// heap in its place, since a budget may trim that owner from any goroutine.
type Local struct {
	_       [0]sync.Mutex // so that go vet reports a copy
	cache   *localCache   // nil until the Local is busy
	cached  *Local        // is self while there is a cache, so one test finds both a cache and no copy
	self    *Local
	heap    *Heap
	closed  bool
	calls   uint // made without a cache
	denials uint // of more room to a bin, since the bins were last emptied
	cleanup runtime.Cleanup
	proxy

	// user is written by each call under the race detector, which sees nothing else
	// here, so that it reports two goroutines that share a Local.
	user byte
}

type proxy = account.Proxy

// NewLocal returns a [Local] on h. It costs nothing until it is busy.
func (h *Heap) NewLocal() *Local {
	l := &Local{heap: h}
	l.self, l.proxy = l, account.NewProxy(l, h)
	return l
}

// Alloc is [Heap.Alloc].
func (l *Local) Alloc(n int) []byte { return l.alloc(n, zeroed, nil) }

// AllocUninit is [Heap.AllocUninit].
func (l *Local) AllocUninit(n int) []byte { return l.alloc(n, 0, nil) }

// TryAlloc is [Heap.TryAlloc].
func (l *Local) TryAlloc(n int) (b []byte, err error) {
	b = l.alloc(n, zeroed, &err)
	return b, err
}

// TryAllocUninit is [Heap.TryAllocUninit].
func (l *Local) TryAllocUninit(n int) (b []byte, err error) {
	b = l.alloc(n, 0, &err)
	return b, err
}

// Free is [Heap.Free].
func (l *Local) Free(b []byte) { _ = l.free(startOf(b), panics) }

// TryFree is [Heap.TryFree].
func (l *Local) TryFree(b []byte) error { return l.free(startOf(b), 0) }

// Budget returns the budget that the heap charges, or nil.
func (l *Local) Budget() *memyard.Budget { return l.heap.Budget() }

// Close gives the cache back to the heap. The blocks stay valid. Later calls that
// allocate or free fail with [memyard.ErrClosed]. Close may be repeated.
func (l *Local) Close() error {
	if l != nil {
		l.refuseCopy()
		l.noteUser()
		l.dropCache()
		l.closed = true
	}
	return nil
}

// LocalNew is [New] through a Local.
func LocalNew[T any](l *Local) Ptr[T] {
	if xunsafe.HasPointers[T]() {
		panic(refuseType[T](0))
	}
	return zeroValue[T](l.alloc(blockSize[T](), zeroing[T](), nil))
}

// TryLocalNew is [TryNew] through a Local.
func TryLocalNew[T any](l *Local) (Ptr[T], error) {
	if xunsafe.HasPointers[T]() {
		return Ptr[T]{}, refuseType[T](0)
	}
	var err error
	b := l.alloc(blockSize[T](), zeroing[T](), &err)
	if err != nil {
		return Ptr[T]{}, err
	}
	return zeroValue[T](b), nil
}

// LocalDelete is [Delete] through a Local.
func LocalDelete[T any](l *Local, p Ptr[T]) { _ = l.free(uintptr(p.addr), panics) }

// TryLocalDelete is [TryDelete] through a Local.
func TryLocalDelete[T any](l *Local, p Ptr[T]) error { return l.free(uintptr(p.addr), 0) }

func (l *Local) noteUser() {
	if xunsafe.RaceEnabled {
		l.user = 0
	}
}

// alloc is Heap.alloc without the pin, and so can be inlined into the user's code. It
// stores an error in failure, or panics with it if that is nil. Each path that uses the
// cache ends in KeepAlive, or the cleanup could empty the cache during the Local's last call.
func (l *Local) alloc(n int, m mode, failure *error) []byte {
	return xunsafe.Inline(func() []byte {
		l.noteUser()
		if c := l.cache; l.cached == l && uint(n-1) < maxSmall {
			class, bytes, blocks := classOf(n), c.until.Bytes-n, c.until.Blocks-1
			if block := c.peek(class); block.addr != 0 && bytes > 0 && blocks >= 0 {
				xunsafe.HideSync()
				c.pop(class, block, n)
				xunsafe.ShowSync()
				c.until.Bytes, c.until.Blocks = bytes, blocks
				runtime.KeepAlive(l)
				return handOut(block.addr, n, m)
			}
		}
		return l.allocSlow(n, m, failure)
	})
}

// free is Heap.free without the pin, and is inlined too. The states that it reads stay
// mapped because no segment of a heap is unmapped while a Local has a cache. A closure
// cannot be go:norace, so it leaves whatever is shared to methods that are.
func (l *Local) free(addr uintptr, m mode) error {
	return xunsafe.Inline(func() error {
		l.noteUser()
		xunsafe.HideSync()
		if c, leaf := l.cache, leafOf(addr).Load(); l.cached == l && leaf != nil {
			if seg := leaf.entry(addr).Load(); seg != nil && seg.misfit(c.owner, addr) == 0 {
				w := seg.pageAt(addr)
				if invariant.Enabled {
					passGap(afterPageRead)
				}
				if bin := uint8(w); c.top[bin] != c.full[bin] {
					block := seg.blockAt(w, addr)
					state := block.state().Load()
					if slack := slackOf(state, addr); slack <= maxSlack {
						if block.state().CompareAndSwap(state, 0) {
							if seg.pageAt(addr) != w {
								return l.freeInNewSpan(seg, block, int(slack))
							}
							n := int(c.size[bin] - slack)
							xunsafe.RaceFreeHidden(addr, n)
							c.tally.countFree(n)
							if c.put(bin, block) {
								xunsafe.Prefetch(addr)
							}
							xunsafe.ShowSync()
							runtime.KeepAlive(l)
							return nil
						}
					}
				}
			}
		}
		xunsafe.ShowSync()
		return l.freeSlow(addr, m)
	})
}

// freeInNewSpan is Heap.freeInNewSpan.
//
//go:norace
func (l *Local) freeInNewSpan(seg *segment, block smallBlock, slack int) error {
	l.cache.tally.countFree(classes[seg.pageAt(block.addr).class()].size - slack)
	l.heap.putBlocks([]smallBlock{block})
	xunsafe.ShowSync()
	return nil
}

var errLocalClosed = fmt.Errorf("%w: the Local is closed; use its heap or another Local", memyard.ErrClosed)

func (l *Local) refuseCopy() {
	if l.self != l && l.self != nil {
		panic(account.Copied("malloc.Local"))
	}
}

func (l *Local) checkOpen() error {
	l.refuseCopy()
	switch {
	case l.heap == nil:
		return fmt.Errorf("%w: the Local has no heap; make one with Heap.NewLocal, on a heap from NewHeap", memyard.ErrInvalidArgument)
	case l.closed:
		return errLocalClosed
	}
	return l.heap.checkRequest(0, minAlign)
}

func (l *Local) allocSlow(n int, m mode, failure *error) []byte {
	if failure == nil {
		b, _ := l.allocOrFail(n, m|panics)
		return b
	}
	b, err := l.allocOrFail(n, m)
	*failure = err
	return b
}

func (l *Local) allocOrFail(n int, m mode) (b []byte, err error) {
	defer runtime.KeepAlive(l)
	if err := l.checkOpen(); err != nil {
		return nil, m.fail(allocError(n, err))
	}
	if uint(n-1) < maxSmall && l.ensureCache() {
		if b, err = l.allocSmall(n, m); err != nil {
			err = allocError(n, err)
		}
	} else {
		b, err = l.heap.alloc(n, m&^panics)
	}
	if errors.Is(err, memyard.ErrOutOfMemory) && l.cache != nil && l.mayGainFromCache(n) {
		l.dropCache()
		b, err = l.heap.alloc(n, m&^panics)
	}
	if err != nil {
		return nil, m.fail(err)
	}
	return b, nil
}

// mayGainFromCache reports whether a refused request could succeed without the cache.
func (l *Local) mayGainFromCache(n int) bool {
	l.heap.account.NoteIdle() // so that Admit counts the cache
	return l.heap.account.Admit(int64(n)) == nil
}

func (l *Local) allocSmall(n int, m mode) ([]byte, error) {
	due, block := l.takeBlock(n)
	if block.addr == 0 {
		return l.heap.allocAsDue(due, n, minAlign, m|noRefill)
	}
	return handOut(block.addr, n, m), nil
}

func (l *Local) freeSlow(addr uintptr, m mode) error {
	defer runtime.KeepAlive(l)
	if addr == 0 {
		return nil
	}
	if err := l.checkOpen(); err != nil {
		return m.fail(freeError(addr, err))
	}
	if l.ensureCache() && l.makeRoomFor(addr) {
		return l.free(addr, m)
	}
	return l.heap.free(addr, m)
}
