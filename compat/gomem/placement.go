//go:build !twotree

package gomem

import "github.com/memyard/memyard/internal/engine/ranges"

// books are the free ranges of a slab or an Allocator.
type books = ranges.Books

// Walk visits b, unless it is nil.
func (b *Block) Walk(fn func(*Block)) {
	if b != nil {
		fn(b)
	}
}
