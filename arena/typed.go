package arena

import (
	"fmt"
	"reflect"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// New returns a pointer to a zero T in a.
func New[T any](a *Arena) *T {
	return bump.New(a.fast(), func() *T { return newSlow[T](a) })
}

//go:noinline
func newSlow[T any](a *Arena) *T { return must(TryNew[T](a)) }

// TryNew is [New] that returns an error in place of panicking.
func TryNew[T any](a *Arena) (*T, error) {
	one, err := bump.Slice[T](a.engine(), 1, bump.Zeroed)
	if err != nil {
		return nil, addName(err)
	}
	return &one[0], nil
}

// MakeSlice returns a slice in a, zeroed up to its capacity. It panics with
// [memyard.ErrInvalidArgument] unless 0 <= length <= capacity.
func MakeSlice[T any](a *Arena, length, capacity int) []T {
	return bump.SmallSlice(a.fast(), length, capacity, func() []T { return makeSliceSlow[T](a, length, capacity) })
}

//go:noinline
func makeSliceSlow[T any](a *Arena, length, capacity int) []T {
	return must(TryMakeSlice[T](a, length, capacity))
}

// TryMakeSlice is [MakeSlice] that returns an error in place of panicking.
func TryMakeSlice[T any](a *Arena, length, capacity int) ([]T, error) {
	return makeSlice[T](a, length, capacity, bump.Zeroed)
}

// MakeSliceUninit is [MakeSlice] without the zeroing: the elements may hold any
// earlier data, and the call takes constant time once the arena has the room. It
// panics with [memyard.ErrHasPointers] if T holds pointers.
func MakeSliceUninit[T any](a *Arena, length, capacity int) []T {
	return must(TryMakeSliceUninit[T](a, length, capacity))
}

// TryMakeSliceUninit is [MakeSliceUninit] that returns an error in place of
// panicking.
func TryMakeSliceUninit[T any](a *Arena, length, capacity int) ([]T, error) {
	if xunsafe.HasPointers[T]() {
		return nil, hasPointers[T]("be left unzeroed")
	}
	return makeSlice[T](a, length, capacity, bump.Uninit)
}

func makeSlice[T any](a *Arena, length, capacity int, fill bump.Fill) ([]T, error) {
	if err := checkLength(length, capacity); err != nil {
		return nil, addName(err)
	}
	s, err := bump.Slice[T](a.engine(), capacity, fill)
	if err != nil {
		return nil, addName(err)
	}
	return s[:length], nil
}

func checkLength(length, capacity int) error {
	if length < 0 || length > capacity {
		return lengthError(length, capacity)
	}
	return nil
}

//go:noinline
func lengthError(length, capacity int) error {
	return fmt.Errorf("%w: length %d is not between 0 and capacity %d", memyard.ErrInvalidArgument, length, capacity)
}

func hasPointers[T any](cannot string) error {
	return fmt.Errorf("arena: %w, so %v cannot %s: %s", memyard.ErrHasPointers, reflect.TypeFor[T](), cannot, shape.DescribePointer[T]())
}

// Append is the built-in append, except that s grows in a. It may be nil or live
// anywhere. If it is the latest allocation of its kind, it grows in place while
// its chunk has room. Otherwise it is copied, with twice the capacity, and the
// old copy stays valid.
func Append[T any](a *Arena, s []T, items ...T) []T {
	return xunsafe.Inline(func() []T {
		if len(items) > cap(s)-len(s) {
			grown, err := bump.Grow(a.engine(), s, len(items))
			check(err)
			return append(grown, items...)
		}
		return append(s, items...)
	})
}

// TryAppend is [Append] that returns s and an error in place of panicking.
func TryAppend[T any](a *Arena, s []T, items ...T) ([]T, error) {
	s, err := reserve(a, s, len(items))
	if err != nil {
		return s, err
	}
	return append(s, items...), nil
}

// reserve returns s with room for extra more elements, or as it is with an error.
func reserve[T any](a *Arena, s []T, extra int) ([]T, error) {
	if extra <= cap(s)-len(s) {
		return s, nil
	}
	grown, err := bump.Grow(a.engine(), s, extra)
	if err != nil {
		return s, addName(err)
	}
	return grown, nil
}
