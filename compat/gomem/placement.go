//go:build !twotree

package gomem

import "github.com/memyard/memyard/internal/engine/ranges"

// A freeList holds the free ranges of a slab or an Allocator.
type freeList = ranges.FreeList

// Walk visits b, unless it is nil.
func (b *Block) Walk(fn func(*Block)) {
	if b != nil {
		fn(b)
	}
}
