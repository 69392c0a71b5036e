package vmem

import (
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Zero clears committed memory. In a large range, pages that were never touched
// stay out of RSS.
func Zero(b []byte) { ZeroInPages(b, PageSize()) }

// ZeroInPages is [Zero] for a mapping whose pages have the given size. With
// [HugePageSize] it splits no huge page.
func ZeroInPages(b []byte, page int) {
	const worthASystemCall = 128 << 10
	if !IsMapped || len(b) < max(worthASystemCall, 2*page) {
		clear(b)
		return
	}
	invariant.MayBlock("calls the OS")
	start := xunsafe.Padding(b, page)
	end := start + xunsafe.AlignDown(len(b)-start, page)
	clear(b[:start])
	osZero(b[start:end], page)
	clear(b[end:])
}
