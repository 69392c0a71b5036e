//go:build !twotree && !disable_rm

package gomem

import "github.com/memyard/memyard/internal/engine/ranges"

// slabBooks are the free ranges of one slab.
type slabBooks = ranges.Books
