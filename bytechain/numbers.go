package bytechain

import (
	"encoding/binary"

	"github.com/memyard/memyard/internal/engine/bytecursor"
)

// ReadUintBE reads a big-endian unsigned integer of size bytes, from 1 to 8.
func (r *Reader) ReadUintBE(size int) (uint64, error) {
	if uint(size-1) < 8 && r.has(8) {
		next := r.next
		r.next = next + size
		return binary.BigEndian.Uint64((*r.entry)[next:next+8]) >> unusedBits(size), nil
	}
	word, err := r.readWord(size)
	return binary.BigEndian.Uint64(word[:]) >> unusedBits(size), err
}

// ReadUintLE reads a little-endian unsigned integer of size bytes, from 1 to 8.
func (r *Reader) ReadUintLE(size int) (uint64, error) {
	if uint(size-1) < 8 && r.has(8) {
		next := r.next
		r.next = next + size
		return binary.LittleEndian.Uint64((*r.entry)[next:next+8]) << unusedBits(size) >> unusedBits(size), nil
	}
	word, err := r.readWord(size)
	return binary.LittleEndian.Uint64(word[:]), err
}

// ReadIntBE is ReadUintBE for a two's-complement integer.
func (r *Reader) ReadIntBE(size int) (int64, error) {
	v, err := r.ReadUintBE(size)
	return extendSign(v, size), err
}

// ReadIntLE is ReadUintLE for a two's-complement integer.
func (r *Reader) ReadIntLE(size int) (int64, error) {
	v, err := r.ReadUintLE(size)
	return extendSign(v, size), err
}

// unusedBits is masked so that shifting by it needs no range check.
func unusedBits(size int) uint { return uint(-8*size) & 63 }

func extendSign(v uint64, size int) int64 { return int64(v<<unusedBits(size)) >> unusedBits(size) }

// readWord returns the next size bytes, followed by zeros.
func (r *Reader) readWord(size int) (word [8]byte, err error) {
	if size < 1 || size > len(word) {
		return word, invalid("an integer has 1 to 8 bytes, not %d", size)
	}
	err = r.ReadFull(word[:size])
	return word, err
}

// ReadUvarint reads an unsigned LEB128 number, as [binary.AppendUvarint] writes
// it. For one that does not fit it returns [ErrOverflow] and does not move.
func (r *Reader) ReadUvarint() (uint64, error) {
	if r.has(binary.MaxVarintLen64) {
		if v, size := binary.Uvarint(r.unread()); size > 0 {
			r.next += size
			return v, nil
		}
	}
	if err := r.need(1); err != nil {
		return 0, err
	}
	list, at := r.moveWindow()
	v, size, err := bytecursor.Uvarint(list, at, binary.MaxVarintLen64)
	r.moveTo(r.position() + int64(size))
	return v, err
}

// ReadVarint is ReadUvarint for a zigzag-encoded signed number, as
// [binary.AppendVarint] writes it.
func (r *Reader) ReadVarint() (int64, error) {
	v, err := r.ReadUvarint()
	return int64(v>>1) ^ -int64(v&1), err
}
