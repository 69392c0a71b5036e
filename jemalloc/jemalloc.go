//go:build jemalloc && cgo

package jemalloc

/*
#cgo LDFLAGS: -ljemalloc
#cgo noescape memyard_alloc
#cgo nocallback memyard_alloc
#cgo noescape memyard_free
#cgo nocallback memyard_free
#include <stdbool.h>
#include <jemalloc/jemalloc.h>

typedef struct { void *start; size_t usable; } memyard_block;

static memyard_block memyard_alloc(size_t n, bool zero) {
	int flags = MALLOCX_ALIGN(16) | (zero ? MALLOCX_ZERO : 0);
	return (memyard_block){mallocx(n, flags), nallocx(n, flags)};
}

static size_t memyard_free(void *start) {
	size_t usable = sallocx(start, 0);
	sdallocx(start, usable, 0);
	return usable;
}

#define MEMYARD_TEXT(x) #x
#define MEMYARD_PURGE(arena) "arena." MEMYARD_TEXT(arena) ".purge"

static void memyard_purge(void) {
	mallctl(MEMYARD_PURGE(MALLCTL_ARENAS_ALL), NULL, NULL, NULL, 0);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Options configure an [Allocator].
type Options struct {
	// Name labels the allocator in diagnostics.
	Name string

	// Budget, if set, caps the bytes of live blocks, as jemalloc rounds them.
	Budget *memyard.Budget

	// Debug turns on leak tracking and guard pages for this allocator.
	Debug memyard.Debug
}

// An Allocator counts one user's share of the process's jemalloc. It owns nothing
// but its live blocks, which are the caller's until Free, so it has no Close.
// Make one with [New]. Any goroutine may call it. A copy panics at its first call.
type Allocator struct {
	self          *Allocator // tells a copy from the original
	account       *account.Account
	live          atomic.Int64
	allocs, frees atomic.Uint64

	// watched counts the blocks that have a record, by a hash of their address.
	// A free that finds 0 need not ask the sampler.
	watched [1 << 12]atomic.Int32
}

// New returns an allocator with no live blocks.
func New(o Options) *Allocator {
	a := new(Allocator)
	a.self = a
	account.Open(a, account.Options[Allocator]{
		Kind: "jemalloc.Allocator", Name: o.Name, Budget: o.Budget, Sampler: sampler.New(o.Debug), NoClose: true,
		Stats: (*Allocator).Stats, Trim: (*Allocator).drainQuarantine, NotesIdle: true, Idle: (*Allocator).mostIdle,
		Finish: func(opened *account.Account) { a.account = opened },
	})
	return a
}

// Alloc returns n zeroed bytes, aligned to 16, with len == cap == n. It panics
// with the error that [Allocator.TryAlloc] would return.
func (a *Allocator) Alloc(n int) []byte {
	b, err := a.TryAlloc(n)
	if err != nil {
		panic(err)
	}
	return b
}

// TryAlloc is [Allocator.Alloc] with an error, which is [memyard.ErrOutOfMemory]
// if the budget is spent, jemalloc refuses, or on Linux n is more than RAM and swap.
func (a *Allocator) TryAlloc(n int) ([]byte, error) { return a.alloc(n, true) }

// TryAllocUninit is [Allocator.TryAlloc] without the zeroing.
func (a *Allocator) TryAllocUninit(n int) ([]byte, error) { return a.alloc(n, false) }

const alignment = 16 // as memyard_alloc asks for

var errRefused = account.Refused(errors.New("jemalloc returned no memory"))

var errNotMade = fmt.Errorf("jemalloc: %w: the Allocator is nil or a zero value; make one with jemalloc.New", memyard.ErrInvalidArgument)

// isMade is false for nil and the zero value, and panics for a copy.
func (a *Allocator) isMade() bool {
	if a != nil && a.self != a && a.self != nil {
		panic(account.Copied("jemalloc.Allocator"))
	}
	return a != nil && a.self == a
}

func (a *Allocator) alloc(n int, zero bool) ([]byte, error) {
	if !a.isMade() {
		return nil, errNotMade
	}
	if n < 0 {
		return nil, fmt.Errorf("jemalloc: %w: size %d is negative", memyard.ErrInvalidArgument, n)
	}
	if n == 0 {
		return []byte{}, nil
	}
	w := sampler.Of(a.account)
	due := sampler.Draw(w.Settings(), n)
	var b []byte
	var err error
	if due.Check {
		b, err = w.AllocChecked((*source)(a), due, n, alignment, zero)
	} else if b, err = (*source)(a).AllocWatched(n, alignment, zero); err == nil && due.Sample {
		w.Note(b)
	}
	if err == nil && (due.Sample || due.Check) {
		a.watchedCount(b).Add(1)
	}
	return b, err
}

func (a *Allocator) watchedCount(b []byte) *atomic.Int32 {
	return &a.watched[uint32(xunsafe.Address(b)/alignment)*0x9e3779b1>>20]
}

// source is the allocator as a sampler.Source.
type source Allocator

// take gets a block from jemalloc and charges it.
func (a *source) take(n int, zero bool) (unsafe.Pointer, error) {
	if err := vmem.CheckSize(n); err != nil { // jemalloc maps without reserving, so Linux would grant any size
		return nil, account.Refused(err)
	}
	block := C.memyard_alloc(C.size_t(n), C.bool(zero))
	if block.start == nil {
		return nil, errRefused
	}
	if err := a.account.Charge(account.Mapped, int64(block.usable)); err != nil {
		C.memyard_free(block.start)
		return nil, err
	}
	return block.start, nil
}

func (a *source) AllocWatched(n, _ int, zero bool) ([]byte, error) {
	start, err := a.take(n, zero)
	err = account.Retry(err, account.OneCharge, func() (err error) {
		start, err = a.take(n, zero)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("jemalloc: allocating %d bytes: %w", n, err)
	}
	a.live.Add(int64(n))
	a.allocs.Add(1)
	return unsafe.Slice((*byte)(start), n), nil
}

// Free gives back b[:cap(b)], which must be a whole live block of a. With
// cap(b) == 0 it does nothing.
func (a *Allocator) Free(b []byte) {
	if cap(b) == 0 {
		return
	}
	if !a.isMade() {
		panic(errNotMade)
	}
	w, addr := sampler.Of(a.account), xunsafe.Address(b)
	if count := a.watchedCount(b); count.Load() > 0 || sampler.IsGuarded(addr) || w.Settings().ChecksAll() {
		known, err := w.Free((*source)(a), addr)
		if err != nil {
			panic(fmt.Errorf("jemalloc: %w", err))
		} else if known {
			count.Add(-1)
			if w.Settings().ChecksAll() {
				a.account.NoteIdle() // the block may be in quarantine
			}
			return
		}
	}
	_ = (*source)(a).FreeWatched(b)
}

func (a *source) FreeWatched(b []byte) error {
	a.account.Refund(account.Mapped, int64(C.memyard_free(unsafe.Pointer(unsafe.SliceData(b)))))
	a.live.Add(-int64(cap(b)))
	a.frees.Add(1)
	return nil
}

// Trim has jemalloc give the idle pages of the whole process back to the OS, after
// freeing the blocks that a [memyard.Debug] check holds back.
func (a *Allocator) Trim() {
	if a.isMade() {
		a.drainQuarantine()
	}
	C.memyard_purge()
}

func (a *Allocator) drainQuarantine() { sampler.Of(a.account).Drain((*source)(a)) }

// mostIdle bounds what is in quarantine. All else that the allocator holds is live.
func (a *Allocator) mostIdle() int64 {
	stats := a.Stats()
	return stats.Committed - stats.Live
}

// Stats returns the allocator's figures. Committed and Reserved count its live
// blocks as jemalloc rounds them, and not jemalloc's shared caches and metadata.
func (a *Allocator) Stats() memyard.Stats {
	if !a.isMade() {
		return memyard.Stats{}
	}
	held := a.account.Committed()
	stats := memyard.Stats{Live: a.live.Load(), Committed: held, Reserved: held, Allocs: a.allocs.Load(), Frees: a.frees.Load()}
	sampler.Of(a.account).Adjust(&stats)
	return stats
}

// Budget returns the budget that the allocator charges, or nil.
func (a *Allocator) Budget() *memyard.Budget {
	if a == nil {
		return nil
	}
	return a.account.Budget()
}
