package offmap

import (
	"math"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A header opens the cell of an entry in a store. The key and the value follow,
// unless keyLen is largeMark.
type header struct{ keyLen, valueLen uint16 }

// A largeEntry is the cell of an entry whose key and value are in a large block.
type largeEntry struct {
	header
	address     uintptr
	keyLen, end int
}

const (
	headerSize     = int(unsafe.Sizeof(header{}))
	largeEntrySize = int(unsafe.Sizeof(largeEntry{}))
	largeMark      = math.MaxUint16
)

func fitsCell(keyLen, valueLen int) bool { return keyLen <= pages.MaxCellSize-headerSize-valueLen }

// split returns the key and the value that follow h. It slices, because adding to a
// pointer could make an empty value point past the end of a mapping.
func (h *header) split(keyLen, valueLen int) (key, value []byte) {
	b := unsafe.Slice((*byte)(unsafe.Pointer(h)), headerSize+keyLen+valueLen)[headerSize:]
	return b[:keyLen:keyLen], b[keyLen:]
}

// value returns the value that follows h, given a copy of h that needs no load.
func (h *header) value(known header) []byte {
	_, value := h.split(int(known.keyLen), int(known.valueLen))
	return value
}

// entry returns the key and the value of an entry of any size.
func (h *header) entry() (key, value []byte) {
	if h.keyLen != largeMark {
		return h.split(int(h.keyLen), int(h.valueLen))
	}
	block, keyLen := h.large().block(), h.large().keyLen
	return block[:keyLen:keyLen], block[keyLen:]
}

// fill writes an entry that fits its cell.
func (h *header) fill(key, value []byte) {
	*h = header{uint16(len(key)), uint16(len(value))}
	storedKey, storedValue := h.split(len(key), len(value))
	copy(storedKey, key)
	copy(storedValue, value)
}

func (h *header) large() *largeEntry { return (*largeEntry)(unsafe.Pointer(h)) }

func (e *largeEntry) block() []byte { return xunsafe.BytesAt(e.address, e.end) }
