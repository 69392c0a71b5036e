package offmap

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/malloc"
)

// A header opens the cell of an entry of Bytes. The key and the value follow,
// unless keyLen is largeMark.
type header struct{ keyLen, valueLen uint16 }

// A largeEntry is the cell of an entry whose key and value are a block of the heap.
type largeEntry struct {
	header
	address     uintptr
	keyLen, end int
}

const (
	headerSize = int(unsafe.Sizeof(header{}))
	largeMark  = math.MaxUint16
)

func fitsCell(keyLen, valueLen int) bool { return keyLen <= pages.MaxCellSize-headerSize-valueLen }

func cellSize(key, value []byte) int {
	if fitsCell(len(key), len(value)) {
		return headerSize + len(key) + len(value)
	}
	return int(unsafe.Sizeof(largeEntry{}))
}

func (m *Bytes) header(cell pages.Ref) *header { return (*header)(m.pool.At(cell)) }

// split returns the key and the value that follow h. Slicing, unlike adding to a
// pointer, never points an empty value past the end of a mapping.
func (h *header) split(keyLen, valueLen int) (key, value []byte) {
	b := unsafe.Slice((*byte)(unsafe.Pointer(h)), headerSize+keyLen+valueLen)[headerSize:]
	return b[:keyLen:keyLen], b[keyLen:]
}

func (h *header) large() *largeEntry { return (*largeEntry)(unsafe.Pointer(h)) }

func (e *largeEntry) block() []byte { return xunsafe.BytesAt(e.address, e.end) }

func (m *Bytes) entry(cell pages.Ref) (key, value []byte) {
	h := m.header(cell)
	if h.keyLen != largeMark {
		return h.split(int(h.keyLen), int(h.valueLen))
	}
	block, keyLen := h.large().block(), h.large().keyLen
	return block[:keyLen:keyLen], block[keyLen:]
}

func (m *Bytes) newEntry(key, value []byte) (pages.Ref, error) {
	cell, err := m.cells.Alloc(cellSize(key, value))
	if err != nil {
		return 0, err
	}
	if h := m.header(cell); fitsCell(len(key), len(value)) {
		*h = header{uint16(len(key)), uint16(len(value))}
	} else if err := m.makeLarge(h.large(), len(key), len(value)); err != nil {
		m.cells.Free(cell)
		return 0, err
	}
	storedKey, storedValue := m.entry(cell)
	copy(storedKey, key)
	copy(storedValue, value)
	m.added(len(key) + len(value))
	return cell, nil
}

func (m *Bytes) makeLarge(e *largeEntry, keyLen, valueLen int) error {
	if keyLen > math.MaxInt-valueLen {
		return fmt.Errorf("%w: it is larger than the address space", memyard.ErrOutOfMemory)
	}
	if m.heap == nil {
		m.heap = malloc.NewHeap(malloc.Options{Name: m.options.Name, Budget: m.options.Budget, HugePages: m.options.HugePages})
	}
	block, err := m.heap.TryAllocUninit(keyLen + valueLen)
	if err == nil {
		*e = largeEntry{header{keyLen: largeMark}, xunsafe.Address(block), keyLen, len(block)}
	}
	return err
}

// overwrite replaces old with value in place, if that needs the same memory.
func (m *Bytes) overwrite(cell pages.Ref, old, value []byte) bool {
	if len(old) == len(value) {
		copy(old, value)
		return true
	}
	h := m.header(cell)
	keyLen := int(h.keyLen)
	if !fitsCell(keyLen, len(value)) || !pages.SameClass(headerSize+keyLen+len(old), headerSize+keyLen+len(value)) {
		return false
	}
	h.valueLen = uint16(len(value))
	_, stored := h.split(keyLen, len(value))
	copy(stored, value)
	m.live += int64(len(value) - len(old))
	return true
}

func (m *Bytes) freeEntry(cell pages.Ref) {
	key, value := m.entry(cell)
	m.removed(len(key) + len(value))
	if h := m.header(cell); h.keyLen == largeMark {
		m.heap.Free(h.large().block())
	}
	m.cells.Free(cell)
}
