// Package pages is the memory under offmap and offcache: a [Pool] of off-heap pages
// of one size, and a [CellStore] that cuts such pages into movable cells.
//
// # Pages
//
// Any page can stand in for any other, so a limit on their number is a limit on
// memory, whatever the sizes of the things stored in them. Pages and cells are named
// by a [Ref], an offset of 42 bits, which packs into an index slot or a list link.
//
// A pool reserves address space in mappings of 2 MiB, the size of a huge page. It
// commits and decommits memory in granules. A granule is the smallest run of whole OS
// pages that holds whole pool pages with little waste. Pages that are given back stay
// committed on an idle stack, until Trim decommits the granules that are wholly idle.
// Where a granule holds several pages, an [Evacuation] moves pages so that some granules are.
//
// A large pool commits whole mappings as huge pages, by the policy of package hugepage.
//
// The pool's lock is held for bounded work, and never while another owner is called.
//
// # Cells
//
// Each page of a CellStore holds cells of one size class. Freed cells would strand
// memory in a class that is no longer wanted, so cells can move: when the free cells
// of a class add up to a page, Compact empties one page into the others and tells the
// owner of each move. A store that is kept compact wastes less than a page a class.
//
// For cells that expire, a store keeps its pages in order of their earliest deadline.
package pages
