package savefile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/memyard/memyard/internal/engine/codec"
)

// A Kind says which container wrote a file.
type Kind uint16

// The kinds of file. Their numbers are part of the format.
const (
	FrozenFile Kind = 1
	MapFile    Kind = 2
	CacheFile  Kind = 3
)

func (k Kind) String() string {
	switch k {
	case FrozenFile:
		return "a frozen value"
	case MapFile:
		return "a map"
	case CacheFile:
		return "a cache"
	default:
		return fmt.Sprintf("an unknown kind of data (%d)", uint16(k))
	}
}

// A Header says what a file holds.
type Header struct {
	Kind    Kind
	Version uint16 // of what this kind puts in its blocks, from 1
	Type    codec.Description
}

// MaxBlock is the most bytes that one block of a file can hold.
const MaxBlock = codec.MaxEncoding

// The layout of the envelope, which the package doc explains.
const (
	magic           = "\x89memyard"
	envelopeVersion = 1
	headerSize      = len(magic) + 2 + 2 + 2 + 4 // the versions, the kind and a checksum
	frameSize       = 4 + 4                      // a block's length and checksum
	endMarker       = 1<<32 - 1                  // in place of a length
)

var le = binary.LittleEndian

// castagnoli is lazy because building the table takes time at start-up.
var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func checksum(sum uint32, b []byte) uint32 { return crc32.Update(sum, castagnoli(), b) }

// blockSum covers the offset of a block's data too, so a block that has moved fails.
func blockSum(offset int64, data []byte) uint32 {
	return checksum(checksum(0, le.AppendUint64(nil, uint64(offset))), data)
}

func (h Header) encode() []byte {
	b := le.AppendUint16([]byte(magic), envelopeVersion)
	b = le.AppendUint16(b, uint16(h.Kind))
	b = le.AppendUint16(b, h.Version)
	return le.AppendUint32(b, checksum(0, b))
}
