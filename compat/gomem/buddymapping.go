//go:build !disable_rm

package gomem

import (
	"github.com/memyard/memyard/extent"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A buddyMapping is BuddySize bytes from which slabs are cut under the tag
// enable_buddy.
type buddyMapping struct {
	memory   []byte
	freeList *extent.Buddy

	// users counts the slabs on each OS page, which is charged while it has any.
	// Without enable_mmap no page goes back, and a count stays at 1.
	users []uint16
}

func newBuddyMapping(from *account.PermanentMappings) (*buddyMapping, error) {
	memory, err := from.Get(BuddySize)
	if err != nil {
		return nil, err
	}
	return &buddyMapping{memory, extent.NewBuddy(BuddySize, 1<<MinPowerOf2), make([]uint16, BuddySize/vmem.PageSize())}, nil
}

// cut returns nil if there is no room.
func (b *buddyMapping) cut(size int) []byte {
	offset, ok := b.freeList.Alloc(int64(size))
	if !ok {
		return nil
	}
	return b.memory[offset:][:size:size]
}

func (b *buddyMapping) free(slab []byte) {
	_ = b.freeList.Free(int64(b.offsetOf(slab)), int64(len(slab))) // a slab is released once, so this is a whole block
}

func (b *buddyMapping) offsetOf(slab []byte) int {
	return int(xunsafe.Address(slab) - xunsafe.Address(b.memory))
}

// pagesOf returns the OS pages that a slab reaches into, and their counts.
func (b *buddyMapping) pagesOf(slab []byte) (pages []byte, users []uint16) {
	page, offset := vmem.PageSize(), b.offsetOf(slab)
	first, end := offset/page, (offset+len(slab)+page-1)/page
	return b.memory[first*page : end*page : end*page], b.users[first:end]
}

// commit charges only those pages of a slab that are not charged yet.
func (b *buddyMapping) commit(to *account.Account, slab []byte) error {
	pages, users := b.pagesOf(slab)
	var fresh int64
	for _, n := range users {
		if n == 0 {
			fresh += int64(vmem.PageSize())
		}
	}
	if err := to.Charge(account.Mapped, fresh); err != nil {
		return err
	}
	if err := vmem.Commit(pages); err != nil {
		to.Refund(account.Mapped, fresh)
		return account.Refused(err)
	}
	for i := range users {
		if mapsSlabs || users[i] == 0 {
			users[i]++
		}
	}
	return nil
}

// discard undoes commit. A slab has its pages to itself, or else lies in one page.
func (b *buddyMapping) discard(from *account.Account, slab []byte) {
	pages, users := b.pagesOf(slab)
	if users[0]--; users[0] == 0 {
		clear(users)
		from.Discard(pages)
	}
}
