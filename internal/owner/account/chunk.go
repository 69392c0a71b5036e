package account

import (
	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Need says what a chunk must be like. Needs combine with |.
type Need uint8

const (
	// Zeroed asks for a chunk of zeros.
	Zeroed Need = 1 << iota
	// Dense says that the owner will fill the chunk, so a large owner's may be in huge pages.
	Dense
	// Unsampled keeps a mapped chunk out of the profile, because the owner
	// records the blocks in it.
	Unsampled
	// IfRoom is for a chunk that the owner can do without: nothing is trimmed or
	// evicted for it, except by a Backing.
	IfRoom
)

// Alloc returns a chunk of n > 0 bytes and charges it, taking memory back if
// it must. The chunk comes from the Backing, at whatever alignment that gives,
// or else from a mapping of its own, which is charged in whole pages.
func (a *Account) Alloc(n int, need Need) ([]byte, error) {
	if a.backing != nil {
		return a.allocBacked(n, need)
	}
	b, err := a.allocMapped(n, need)
	if err != nil && need&IfRoom == 0 {
		// If the OS refused a size that the budget would refuse too, nobody need trim.
		if hopeless := a.Admit(int64(n)); hopeless != nil {
			return nil, hopeless
		}
		err = Retry(err, OneCharge, func() (err error) {
			b, err = a.allocMapped(n, need)
			return err
		})
	}
	if err == nil && need&Unsampled == 0 {
		a.sampler.NoteChunk(b)
	}
	return b, err
}

// Free gives back a chunk from Alloc, with the capacity that it came with.
func (a *Account) Free(b []byte) {
	if a.backing != nil {
		a.freeToBacking(b)
		a.Refund(backed, int64(cap(b)))
		return
	}
	a.sampler.Forget(xunsafe.Address(b), cap(b))
	mapping := vmem.WholePages(b)
	vmem.Release(mapping)
	a.Refund(Mapped, int64(len(mapping)))
}

func (a *Account) allocBacked(n int, need Need) ([]byte, error) {
	charge := a.Reserve
	if need&IfRoom != 0 {
		charge = a.Charge
	}
	if a.member.IsUpToBacking(int64(n), a.paid) {
		return a.allocThenCharge(n, need, charge)
	}
	if err := charge(backed, int64(n)); err != nil {
		return nil, err
	}
	b, err := AllocFrom(a.backing, n, need)
	if err != nil {
		a.Refund(backed, int64(n))
	}
	return b, err
}

// allocThenCharge asks the Backing first, so that a chunk which it refuses neither evicts
// nor fills the owner's budget for a moment. The Backing's budget cannot answer for it,
// since it may have room in what it has charged already.
func (a *Account) allocThenCharge(n int, need Need, charge func(Source, int64) error) ([]byte, error) {
	b, err := AllocFrom(a.backing, n, need)
	if err != nil {
		return nil, err
	}
	if err := charge(backed, int64(n)); err != nil {
		a.freeToBacking(b)
		return nil, err
	}
	return b, nil
}

func (a *Account) freeToBacking(b []byte) {
	if invariant.Enabled {
		defer invariant.EndCallOut(invariant.CallOut())
	}
	a.backing.Free(b)
}

func (a *Account) allocMapped(n int, need Need) ([]byte, error) {
	isHuge := need&Dense != 0 && n >= hugepage.Size && hugepage.Choose(false, 0).GrowsByHugePages(a.Committed(), a.Room())
	align := 0
	if isHuge {
		align = hugepage.Size
	}
	b, err := vmem.Reserve(n, align)
	if err != nil {
		return nil, Refused(err)
	}
	if err := a.Commit(b); err != nil {
		vmem.Release(b)
		return nil, err
	}
	if isHuge {
		hugepage.Advise(b)
	}
	return b[:n:n], nil
}

// Commit charges and commits whole pages that the owner reserved itself.
// Like Charge, it takes no memory back.
func (a *Account) Commit(pages []byte) error {
	if err := a.Charge(Mapped, int64(len(pages))); err != nil {
		return err
	}
	if err := vmem.Commit(pages); err != nil {
		a.Refund(Mapped, int64(len(pages)))
		return Refused(err)
	}
	return nil
}

// Decommit undoes Commit.
func (a *Account) Decommit(pages []byte) {
	vmem.Decommit(pages)
	a.Refund(Mapped, int64(len(pages)))
}

// AllocFrom takes n bytes from any allocator, skipping the zeroing where it is
// not needed and the allocator can.
func AllocFrom(from memyard.Allocator, n int, need Need) ([]byte, error) {
	if invariant.Enabled {
		defer invariant.EndCallOut(invariant.CallOut())
	}
	if need&Zeroed == 0 {
		if u, ok := from.(interface{ TryAllocUninit(int) ([]byte, error) }); ok {
			return u.TryAllocUninit(n)
		}
	}
	return from.TryAlloc(n)
}

// Refused marks an error of package vmem as memyard.ErrOutOfMemory.
func Refused(err error) error {
	return &refusal{err}
}

// A refusal is made without fmt.Errorf. It may be made while synchronisation is hidden
// from the race detector, which would then see fmt's pooled buffers as shared.
type refusal struct{ cause error }

func (r *refusal) Error() string   { return memyard.ErrOutOfMemory.Error() + ": " + r.cause.Error() }
func (r *refusal) Unwrap() []error { return []error{memyard.ErrOutOfMemory, r.cause} }
