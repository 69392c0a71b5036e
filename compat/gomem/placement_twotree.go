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

// books are the free ranges of a slab or an Allocator, behind the methods of ranges.Books.
// Best fit has no shortcuts.
type books struct{ fit *extent.BestFit }

func (b *books) Init(size int64)          { b.fit = extent.NewBestFit(size) }
func (b *books) Bump(int64) (int64, bool) { return 0, false }
func (b *books) Extend(_, _ int64) bool   { return false }

func (b *books) Take(size int64) (start int64, ok bool)     { return b.fit.Alloc(size) }
func (b *books) TakeNext(size int64) (start int64, ok bool) { return b.fit.Alloc(size) }
func (b *books) Find(size int64) (start int64, ok bool)     { return b.fit.Find(size) }
func (b *books) FindNext(size int64) (start int64, ok bool) { return b.fit.Find(size) }

func (b *books) Ranges(yield func(start, size int64) bool) { b.fit.FreeRanges()(yield) }

// Free returns 0 if any of the range is free already, and otherwise more.
func (b *books) Free(start, end int64) int64 {
	if b.fit.Free(start, end-start) != nil {
		return 0
	}
	return end - start
}
