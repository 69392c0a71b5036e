// Package arena has the API and the behaviour of github.com/VoolFI71/go-arena, so
// that its users need change only the import path. Unlike there, New returns a
// zero value, the collector sees pointers that are stored in the arena, and live
// allocations never overlap. docs/migrating-from-go-arena.md lists the
// differences. New code should use package memyard/arena.
//
// The chunks for a type with pointers are made at first use. They start at 512 B, double up to 64 KiB
// and then add an eighth each, up to the chunk size. A first chunk above 1 MiB is made in parts during
// the first cycle, since values with pointers may leave it empty, and UsedBytes counts the parts as one
// chunk. Reset allocates nothing, even with maxRetained below the chunk size.
package arena

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An Arena hands out consecutive bytes from chunks of Go memory. An allocation
// never moves, and is valid until Reset or [ArenaPool.Put]. One goroutine may call
// it at a time. It needs no closing. The zero value is not usable.
type Arena struct {
	engine bump.Arena // must be first
	isMade bool
	pooled atomic.Bool
}

// NewArena returns an arena with chunks of size bytes, which must be positive.
// Reset keeps about maxRetained bytes of them, or ten if maxRetained <= 0.
func NewArena(size int, maxRetained int) *Arena {
	a := &Arena{isMade: true}
	a.engine.Init(policy(size, maxRetained), account.GoSupply)
	check(account.GoSupply.ChargeGo(size, 0)) // an impossible size panics now, not when its last part is needed
	check(a.engine.Start())
	return a
}

// A first chunk above largestWholeChunk is made in parts as it is needed, because
// values with pointers lie elsewhere and may leave it empty.
const largestWholeChunk = 1 << 20

func policy(size, maxRetained int) bump.Policy {
	if size <= 0 {
		panic(fmt.Sprintf("arena: chunk size %d is not positive", size))
	}
	if maxRetained <= 0 {
		maxRetained = 10 * min(size, math.MaxInt/10)
	}
	return bump.Policy{
		FirstChunk:  min(size, max(largestWholeChunk, size/32)),
		MaxChunk:    size,
		MaxRetained: min(max(size, maxRetained), math.MaxInt-size) + size,
		ClearLate:   true,
		KeepSmall:   true,
		Gradual:     true,
	}.WithChecks(memyard.Debug{})
}

// New returns a pointer to a zero T in a.
func New[T any](a *Arena) *T {
	// The conversion is &a.engine without the nil check, for a T of no size.
	return bump.New((*bump.Arena)(unsafe.Pointer(a)), func() *T { return newSlow[T](a) })
}

//go:noinline
func newSlow[T any](a *Arena) *T { return &allocate[T](a, 1, bump.Zeroed)[0] }

// MakeSlice returns a slice in a, or nil if capacity is 0. Elements that hold
// pointers are zero. Others may hold earlier data, and take constant time.
func MakeSlice[T any](a *Arena, length int, capacity int) []T {
	if length < 0 || length > capacity {
		panic(fmt.Sprintf("arena: length %d is not between 0 and capacity %d", length, capacity))
	}
	return allocate[T](a, capacity, bump.Uninit)[:length]
}

// Append appends items to slice, in place if they fit. Otherwise it copies slice
// into a, with at least twice the capacity, and leaves the old storage unchanged.
func Append[T any](a *Arena, slice []T, items ...T) []T {
	if len(items) > cap(slice)-len(slice) {
		needed := len(slice) + len(items)
		grown := MakeSlice[T](a, needed, max(needed, 2*min(cap(slice), math.MaxInt/2)))
		slice = grown[:copy(grown, slice)]
	}
	return append(slice, items...)
}

// AllocBytes returns n bytes with len == cap, or nil if n is 0. They are not
// aligned, and not zeroed once the arena has been reset.
func (a *Arena) AllocBytes(n int) []byte {
	return xunsafe.Inline(func() []byte {
		if n != 0 && a.engine.HasRoom(n) {
			return a.engine.Take(n)
		}
		return allocate[byte](a, n, bump.Uninit)
	})
}

// AllocString returns a copy of s in the arena. Its bytes change once the arena is
// reused.
func (a *Arena) AllocString(s string) string {
	clone := a.AllocBytes(len(s))
	copy(clone, s)
	return xunsafe.String(clone)
}

// AllocBytesToString is AllocString for bytes.
func (a *Arena) AllocBytesToString(b []byte) string { return a.AllocString(xunsafe.String(b)) }

// UsedBytes returns the bytes consumed since the last reset, with alignment gaps
// and the whole of each chunk that was left behind.
func (a *Arena) UsedBytes() int { return a.engine.Used() }

// Reset starts over at the first chunk. It clears nothing: old values stay as they
// are until the arena is next used.
func (a *Arena) Reset() { a.engine.Reset() }

// allocate returns nil for no elements. It leaves a, which may then be nil, alone
// if they take no room.
func allocate[T any](a *Arena, count int, fill bump.Fill) []T {
	switch {
	case count == 0:
		return nil
	case unsafe.Sizeof(*new(T)) == 0:
		return make([]T, count)
	case !a.isMade:
		panic("arena: the zero Arena is not usable; call NewArena")
	}
	s, err := bump.Slice[T](&a.engine, count, fill)
	check(err)
	return s
}

// check panics with a string, as the original does.
func check(err error) {
	if err != nil {
		panic("arena: " + err.Error())
	}
}
