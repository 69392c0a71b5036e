package image

import (
	"errors"
	"math"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Scratch is zeroed working memory without pointers. A large one is a mapping, so it is
// gone as soon as it is released, and never makes the collector run. Its address is kept
// as a number, because the collector must not meet that of a released mapping.
type Scratch struct {
	Start, Size uintptr
	words       []uint64 // the memory, unless it is mapped
}

const leastMapped = 128 << 10

// NewScratch returns at least size bytes, aligned for any type.
func NewScratch(size uint64) Scratch {
	if size < leastMapped {
		words := *xunsafe.Escaped(make([]uint64, size/8+1))
		return Scratch{uintptr(unsafe.Pointer(&words[0])), uintptr(size), words}
	}
	if size > math.MaxInt-vmem.HugePageSize {
		FailTooLarge()
	}
	align := 0
	if size >= vmem.HugePageSize {
		align = vmem.HugePageSize
	}
	mapping, err := vmem.Reserve(int(size), align)
	if err == nil {
		if err = vmem.Commit(mapping); err != nil {
			vmem.Release(mapping)
		}
	}
	if err != nil {
		layout.Fail(account.Refused(err))
	}
	if align != 0 {
		vmem.UseHugePages(mapping)
	}
	return Scratch{Start: xunsafe.Address(mapping), Size: uintptr(len(mapping))}
}

// Bytes returns the memory. The slice must be gone before Release.
func (s *Scratch) Bytes() []byte { return xunsafe.BytesAt(s.Start, int(s.Size)) }

// Release may be called again, and on the zero Scratch.
func (s *Scratch) Release() {
	if s.words == nil && s.Size > 0 {
		vmem.Release(s.Bytes())
	}
	*s = Scratch{}
}

// FailTooLarge ends a walk whose value could not be addressed.
func FailTooLarge() {
	layout.Fail(account.Refused(errors.New("the value is larger than the address space")))
}

// alignment is the most that any Go type needs.
const alignment = 8

func padded(n uintptr) uintptr { return (n + alignment - 1) &^ (alignment - 1) }
