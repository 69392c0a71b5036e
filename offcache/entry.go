package offcache

import (
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/pages"
)

// An entry is the header of a cell. After it come the expiry time if it is
// mortal, a chain if it is chained, and then the body: the key and the value.
//
// The further cells of a chained entry have this header too, marked as pieces.
// Their links lead along the chain, where an entry's lead along its queue.
type entry struct {
	previousLow, nextLow   uint32 // a link has 40 bits and counts in pages.CellAlign
	previousHigh, nextHigh uint8
	keyLen, valueLen       uint16 // both 0 if it is chained
	flags                  flags
	uses                   uint8 // see touch
}

type flags uint8

const (
	mortal flags = 1 << iota
	chained
	piece
	inMain // and not in the probation queue
)

// A chain describes a body of which only the first inline bytes are in the
// entry's own cell.
type chain struct {
	first                    pages.Ref
	hash                     uint64
	keyLen, valueLen, inline int64
}

const (
	headerSize = int(unsafe.Sizeof(entry{}))
	expirySize = int(unsafe.Sizeof(time.Duration(0)))
	chainSize  = int(unsafe.Sizeof(chain{}))
	pieceRoom  = pages.MaxCellSize - headerSize
)

// bodyOffset returns where in the cell the body begins.
func (f flags) bodyOffset() int {
	offset := headerSize
	if f&mortal != 0 {
		offset += expirySize
	}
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

func (e *entry) expiry() *time.Duration {
	return (*time.Duration)(unsafe.Add(unsafe.Pointer(e), headerSize))
}

func (e *entry) chain() *chain {
	return (*chain)(unsafe.Add(unsafe.Pointer(e), e.flags.bodyOffset()-chainSize))
}

// bytes returns n bytes of the cell. Slicing, unlike adding to a pointer, never
// points an empty result past the end of a mapping.
func (e *entry) bytes(offset, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(e)), offset+n)[offset:]
}

// plainBody returns the body of an entry that is neither mortal nor chained.
// Going by the caller's key length lets the processor fetch the value while it
// still waits for the header.
func (e *entry) plainBody(keyLen int) []byte { return e.bytes(headerSize, keyLen+int(e.valueLen)) }

// inlineBody returns the part of the body that is in e's own cell.
func (e *entry) inlineBody() []byte {
	if e.flags&chained != 0 {
		return e.bytes(e.flags.bodyOffset(), int(e.chain().inline))
	}
	return e.bytes(e.flags.bodyOffset(), int(e.keyLen)+int(e.valueLen))
}

func (e *entry) lengths() (keyLen, valueLen int) {
	if e.flags&chained != 0 {
		return int(e.chain().keyLen), int(e.chain().valueLen)
	}
	return int(e.keyLen), int(e.valueLen)
}

func (e *entry) bodyLen() int64 {
	keyLen, valueLen := e.lengths()
	return int64(keyLen + valueLen)
}
