//go:build twotree && !disable_rm

package gomem

import "github.com/memyard/memyard/extent"

// slabBooks are the free ranges of one slab, behind the methods of ranges.Books.
// Best fit has no shortcuts.
type slabBooks struct{ fit *extent.BestFit }

func (b *slabBooks) Init(size int64)          { b.fit = extent.NewBestFit(size) }
func (b *slabBooks) Bump(int64) (int64, bool) { return 0, false }
func (b *slabBooks) Extend(_, _ int64) bool   { return false }

func (b *slabBooks) TakeNext(size int64) (start int64, ok bool) {
	if b.fit == nil {
		return 0, false
	}
	return b.fit.Alloc(size)
}

func (b *slabBooks) FindNext(size int64) (start int64, ok bool) {
	if b.fit == nil {
		return 0, false
	}
	return b.fit.Find(size)
}

func (b *slabBooks) Ranges(yield func(start, size int64) bool) {
	if b.fit != nil {
		b.fit.FreeRanges()(yield)
	}
}

// Free returns 0 if any of the range is free already, and otherwise more.
func (b *slabBooks) Free(start, end int64) int64 {
	if b.fit.Free(start, end-start) != nil {
		return 0
	}
	return end - start
}
