//go:build twotree

package gomem

import "github.com/memyard/memyard/extent"

// The orders that [Block.Walk] takes.
const (
	TreeIndexSize   = 0
	TreeIndexOffset = 1
)

// Tree has no use; it is here because GoMem exports it.
type Tree struct{}

// Walk visits b, unless it is nil. With one block, the order does not matter.
func (b *Block) Walk(fn func(*Block), index int) { //nolint:revive // GoMem's signature
	if b != nil {
		fn(b)
	}
}

// A freeList holds the free ranges of a slab or an Allocator, behind the methods of ranges.FreeList.
// Best fit has no shortcuts.
type freeList struct{ fit *extent.BestFit }

func (b *freeList) Init(size int64)          { b.fit = extent.NewBestFit(size) }
func (b *freeList) Bump(int64) (int64, bool) { return 0, false }
func (b *freeList) Extend(_, _ int64) bool   { return false }

func (b *freeList) Take(size int64) (start int64, ok bool)     { return b.fit.Alloc(size) }
func (b *freeList) TakeNext(size int64) (start int64, ok bool) { return b.fit.Alloc(size) }
func (b *freeList) Find(size int64) (start int64, ok bool)     { return b.fit.Find(size) }
func (b *freeList) FindNext(size int64) (start int64, ok bool) { return b.fit.Find(size) }

func (b *freeList) Ranges(yield func(start, size int64) bool) { b.fit.FreeRanges()(yield) }

// Free returns 0 if any of the range is free already, and otherwise more.
func (b *freeList) Free(start, end int64) int64 {
	if b.fit.Free(start, end-start) != nil {
		return 0
	}
	return end - start
}
