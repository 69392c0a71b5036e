package pages

import "math/bits"

const (
	// CellPageSize is the size of the pages that a CellStore needs.
	CellPageSize = 8 << 10

	// MaxCellSize is the size of the largest cell, of which a page holds four.
	MaxCellSize = pageRoom / 4

	// CellAlign is what every cell's size and Ref are a multiple of.
	CellAlign = 8

	pageHeaderSize = 32
	pageRoom       = CellPageSize - pageHeaderSize
	maxClasses     = 64 // the bits of CellStore.compactable
)

type sizeClass struct{ size, perPage uint16 }

// Each class is the largest size that fits a page a given number of times. A class
// between two of these would fit no more cells into a page.
var classes, classBySize = func() (classes [maxClasses]sizeClass, bySize [MaxCellSize/CellAlign + 1]uint8) {
	class := uint8(0)
	for size := CellAlign; size <= MaxCellSize; size += CellAlign {
		perPage := uint16(pageRoom / size)
		if size > CellAlign && perPage != classes[class].perPage {
			class++
		}
		classes[class] = sizeClass{uint16(size), perPage}
		bySize[size/CellAlign] = class
	}
	return classes, bySize
}()

func classOf(size int) uint8 { return classBySize[uint(size+CellAlign-1)/CellAlign] }

// SameClass reports whether cells for both sizes are alike. The first must be at
// most MaxCellSize.
func SameClass(size, other int) bool { return other <= MaxCellSize && classOf(size) == classOf(other) }

// A CellBound adds up the most memory that a store's pages take for some new cells.
type CellBound struct {
	bytes   int64
	classes uint64 // a bit for each, which may have a page that is partly filled
}

// Add counts a cell of at least size bytes.
func (b *CellBound) Add(size int) {
	class := classOf(size)
	b.bytes += CellPageSize/int64(classes[class].perPage) + 1
	b.classes |= 1 << class
}

// Bytes returns the sum.
func (b *CellBound) Bytes() int64 { return b.bytes + int64(bits.OnesCount64(b.classes))*CellPageSize }
