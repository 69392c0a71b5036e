package arena

import (
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Alloc returns n zeroed bytes with len == cap. They are packed: see AllocAligned.
func (a *Arena) Alloc(n int) []byte {
	if !a.fast().HasRoom(n) {
		return must(a.TryAlloc(n))
	}
	b := a.fast().Take(n)
	clear(b)
	return b
}

// TryAlloc is Alloc that returns an error in place of panicking.
func (a *Arena) TryAlloc(n int) ([]byte, error) {
	return named(bump.Slice[byte](a.engine(), n, bump.Zeroed))
}

// AllocUninit is Alloc without the zeroing: the bytes may hold any earlier data.
func (a *Arena) AllocUninit(n int) []byte {
	return xunsafe.Inline(func() []byte {
		if a.fast().HasRoom(n) {
			return a.fast().Take(n)
		}
		return a.allocUninitSlow(n)
	})
}

//go:noinline
func (a *Arena) allocUninitSlow(n int) []byte { return must(a.TryAllocUninit(n)) }

// TryAllocUninit is AllocUninit that returns an error in place of panicking.
func (a *Arena) TryAllocUninit(n int) ([]byte, error) {
	return named(bump.Slice[byte](a.engine(), n, bump.Uninit))
}

// AllocAligned is Alloc for bytes that start on a multiple of align, a power of
// two. Go pointers must not be stored in them; use [New] for those.
func (a *Arena) AllocAligned(n, align int) []byte { return must(a.TryAllocAligned(n, align)) }

// TryAllocAligned is AllocAligned that returns an error in place of panicking.
func (a *Arena) TryAllocAligned(n, align int) ([]byte, error) {
	return named(a.engine().Aligned(n, align))
}

// CloneBytes returns a copy of b in the arena, with len == cap.
func (a *Arena) CloneBytes(b []byte) []byte {
	clone := a.AllocUninit(len(b))
	copy(clone, b)
	return clone
}

// TryCloneBytes is CloneBytes that returns an error in place of panicking.
func (a *Arena) TryCloneBytes(b []byte) ([]byte, error) {
	clone, err := a.TryAllocUninit(len(b))
	copy(clone, b)
	return clone, err
}

// CloneString returns a copy of s in the arena. Like everything else there it is
// valid only until Reset, after which its bytes change.
func (a *Arena) CloneString(s string) string {
	return xunsafe.Inline(func() string {
		if !a.fast().HasRoom(len(s)) {
			return a.cloneStringSlow(s)
		}
		clone := a.fast().Take(len(s))
		copy(clone, s)
		return xunsafe.String(clone)
	})
}

//go:noinline
func (a *Arena) cloneStringSlow(s string) string { return must(a.TryCloneString(s)) }

// TryCloneString is CloneString that returns an error in place of panicking.
func (a *Arena) TryCloneString(s string) (string, error) {
	clone, err := a.TryAllocUninit(len(s))
	copy(clone, s)
	return xunsafe.String(clone), err
}

// CloneToString is string(b) with the copy in the arena, as for CloneString.
func (a *Arena) CloneToString(b []byte) string { return a.CloneString(xunsafe.String(b)) }

// TryCloneToString is CloneToString that returns an error in place of panicking.
func (a *Arena) TryCloneToString(b []byte) (string, error) {
	return a.TryCloneString(xunsafe.String(b))
}
