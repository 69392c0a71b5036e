package bytecursor

import (
	"encoding/binary"
	"errors"
	"io"
)

// ErrOverflow is the error for a varint that does not fit 64 bits.
var ErrOverflow = errors.New("varint overflows 64 bits")

// Uvarint decodes the unsigned LEB128 number at from, looking at no more than
// limit >= 0 bytes, and returns it with its size. The error is
// io.ErrUnexpectedEOF if the bytes run out first, and otherwise ErrOverflow.
func Uvarint(list [][]byte, from Position, limit int) (value uint64, size int, err error) {
	var gathered [binary.MaxVarintLen64]byte
	limit = min(limit, len(gathered))
	encoded := from.Current(list)
	if len(encoded) >= limit {
		encoded = encoded[:limit]
	} else {
		encoded = gathered[:from.Read(list, gathered[:limit])]
	}
	switch value, size = binary.Uvarint(encoded); {
	case size > 0:
		return value, size, nil
	case len(encoded) < len(gathered):
		return 0, 0, io.ErrUnexpectedEOF
	default:
		return 0, 0, ErrOverflow
	}
}
