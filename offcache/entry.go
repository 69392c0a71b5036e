package offcache

import (
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/pages"
)

// An entry is the header of a cell. After it come the expiry time if it has
// one, a chain if it is chained, and then the body: the key and the value.
//
// The further cells of a chained entry have this header too, marked as pieces.
// A piece's links lead along its chain, and an entry's along its queue.
type entry struct {
	previousLow, nextLow   uint32 // a link has 40 bits and counts in pages.CellAlign
	packed                 uint32 // from the lowest bit: keyLen, valueLen and stamp
	previousHigh, nextHigh uint8
	flags                  flags
	uses                   uint8 // see countUse
}

const (
	lengthBits = 11 // enough for pages.MaxCellSize
	lengthMask = 1<<lengthBits - 1
	stampShift = 2 * lengthBits
	stampMask  = 1<<(32-stampShift) - 1
)

type flags uint8

const (
	inMain flags = 1 << iota // and not on probation
	chained
	piece
	hasExpiry // it has an expiry time, which may be never; the flag's value is that field's size
)

// A chain describes a body that does not fit the entry's cell. The body begins in that
// cell, goes on through whole pages, and ends in pieces. Any of the three may be empty.
type chain struct {
	pages            pages.List
	firstPiece       pages.Ref
	hash             uint64
	keyLen, valueLen int64
}

const (
	headerSize = int(unsafe.Sizeof(entry{}))
	chainSize  = int(unsafe.Sizeof(chain{}))
	pieceRoom  = pages.MaxCellSize - headerSize
	pageRoom   = pages.CellPageSize - pages.LinkSize
)

// bodyOffset returns where in the cell the body begins.
func (f flags) bodyOffset() int {
	offset := headerSize + int(f&hasExpiry)
	if f&chained != 0 {
		offset += chainSize
	}
	return offset
}

func joinLink(high uint8, low uint32) pages.Ref {
	return (pages.Ref(high)<<32 | pages.Ref(low)) * pages.CellAlign
}

func splitLink(r pages.Ref) (high uint8, low uint32) {
	return uint8(r / pages.CellAlign >> 32), uint32(r / pages.CellAlign)
}

func (e *entry) previous() pages.Ref     { return joinLink(e.previousHigh, e.previousLow) }
func (e *entry) next() pages.Ref         { return joinLink(e.nextHigh, e.nextLow) }
func (e *entry) setPrevious(r pages.Ref) { e.previousHigh, e.previousLow = splitLink(r) }
func (e *entry) setNext(r pages.Ref)     { e.nextHigh, e.nextLow = splitLink(r) }

// keyLen and valueLen add up to the bytes of body in the entry's own cell. A chained
// entry counts all of those in valueLen, and has its real lengths in its chain.
func (e *entry) keyLen() int   { return int(e.packed & lengthMask) }
func (e *entry) valueLen() int { return int(e.packed >> lengthBits & lengthMask) }

func (e *entry) setLengths(keyLen, valueLen int) {
	e.packed = e.packed&(stampMask<<stampShift) | uint32(valueLen<<lengthBits|keyLen)
}

// stamp is the low bits of the epoch in which the entry joined its queue.
func (e *entry) stamp() uint32 { return e.packed >> stampShift }

// setStamp may run while other readers load the lengths. Those are the same before and after,
// and Go's memory model has a racing load of a word see one whole value or the other.
//
//go:norace // it races with readers on purpose
func (e *entry) setStamp(epoch uint32) { e.packed = e.packed&(1<<stampShift-1) | epoch<<stampShift }

// expiryField is there only in an entry with hasExpiry.
func (e *entry) expiryField() *time.Duration {
	return (*time.Duration)(unsafe.Add(unsafe.Pointer(e), headerSize))
}

func (e *entry) expiry() time.Duration {
	if e.flags&hasExpiry == 0 {
		return never
	}
	return *e.expiryField()
}

func (e *entry) chain() *chain {
	return (*chain)(unsafe.Add(unsafe.Pointer(e), headerSize+int(e.flags&hasExpiry)))
}

// bytes returns n bytes of the cell. Slicing, unlike adding to a pointer, never
// points an empty result past the end of a mapping.
func (e *entry) bytes(offset, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(e)), offset+n)[offset:]
}

// plainValue returns the value of an entry with no expiry time and no chain. It takes
// the key's length from the caller, so that the processor knows the value's address
// before the header has arrived from memory.
func (e *entry) plainValue(keyLen int) []byte { return e.bytes(headerSize+keyLen, e.valueLen()) }

// inlineBody returns the part of the body that is in e's own cell.
func (e *entry) inlineBody() []byte { return e.bytes(e.flags.bodyOffset(), e.keyLen()+e.valueLen()) }

func (e *entry) lengths() (keyLen, valueLen int) {
	if e.flags&chained != 0 {
		return int(e.chain().keyLen), int(e.chain().valueLen)
	}
	return e.keyLen(), e.valueLen()
}

func (e *entry) bodyLen() int64 {
	keyLen, valueLen := e.lengths()
	return int64(keyLen + valueLen)
}

// weight is what the entry counts for in its queue.
func (e *entry) weight() int64 { return int64(headerSize) + e.bodyLen() }
