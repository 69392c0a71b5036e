package xunsafe

import (
	"math/bits"
	"reflect"
	"unsafe"
)

// blockSizes is how many sizes of map have a block type: those of 1, 2, 4 and 8 groups.
const blockSizes = 4

// These are mapHeader, and a directory with its one mapTable, as the collector must see them.
type (
	scannedHeader struct {
		_ [unsafe.Offsetof(mapHeader{}.directory)]byte
		_ unsafe.Pointer
		_ [mapHeaderSize - unsafe.Offsetof(mapHeader{}.tables)]byte
	}
	scannedTable struct {
		_ [8 / WordSize]unsafe.Pointer
		_ [unsafe.Offsetof(mapTable{}.groups)]byte
		_ unsafe.Pointer
		_ [mapTableSize - unsafe.Offsetof(mapTable{}.groupMask)]byte
	}
)

// BlockType returns the type of one object that holds all that Build writes for so many entries,
// or nil if there is none. The runtime would allocate up to four, and round each up. The collector
// sees every pointer of such a map, so it stays sound even if a program writes to it and it grows.
func (l *MapLayout) BlockType(entries int) reflect.Type {
	groups := uintptr(1)
	if entries > GroupSlots {
		_, groups = tablesFor(entries)
	}
	size := bits.TrailingZeros(uint(groups))
	if entries == 0 || size >= blockSizes || l.Key.IsIndirect || l.Elem.IsIndirect {
		return nil
	}
	if known := l.blockTypes[size].Load(); known != nil {
		return *known
	}
	fields := []reflect.StructField{{Name: "Header", Type: reflect.TypeFor[scannedHeader]()}}
	if entries > GroupSlots {
		fields = append(fields, reflect.StructField{Name: "Table", Type: reflect.TypeFor[scannedTable]()})
	}
	block := reflect.StructOf(append(fields, reflect.StructField{Name: "Groups", Type: reflect.ArrayOf(int(groups), l.group)}))
	l.blockTypes[size].Store(&block)
	return block
}

// MoveBlock prepares a map that has a block type, and was built at m, for being copied to another address.
func MoveBlock(m, to unsafe.Pointer) {
	h, distance := (*mapHeader)(m), uintptr(to)-uintptr(m)
	if h.tables > 0 {
		h.table(0).groups += distance
		*(*uintptr)(Pointer(h.directory)) += distance
	}
	h.directory += distance
}
