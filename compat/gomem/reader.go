package gomem

import (
	"errors"
	"io"
	"slices"

	"github.com/memyard/memyard/internal/engine/bytecursor"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A MemoryReader is a position in a [Memory], whose bytes it borrows. A copy is
// an independent reader. Callers may add segments and raise Size and Length,
// even after it ran dry. The zero value is at its end. Running out of data is a
// bare [io.EOF]. Only one goroutine may call a reader at a time.
type MemoryReader struct {
	*Memory
	Length int // the unread bytes; it alone decides where the data ends
	at     bytecursor.Position
}

// NewReadableBuffersFromBytes returns a reader over a new [Memory] that adopts b
// as its list.
func NewReadableBuffersFromBytes(b ...[]byte) MemoryReader {
	return (&Memory{Size: totalLength(b), Buffers: b}).NewReader()
}

func (r *MemoryReader) list() [][]byte {
	if r.Memory == nil {
		return nil
	}
	return r.Buffers
}

// Offset returns the number of bytes read since the last [MemoryReader.ClipFront].
func (r *MemoryReader) Offset() int {
	if r.Memory == nil {
		return 0
	}
	return r.Size - r.Length
}

// Read copies as many bytes as fit, across segments. At the end it returns
// [io.EOF], even for an empty buf.
func (r *MemoryReader) Read(buf []byte) (actual int, err error) {
	if r.Length <= 0 {
		return 0, io.EOF
	}
	actual = r.at.Read(r.list(), buf[:min(len(buf), r.Length)])
	if actual == 0 && len(buf) > 0 {
		return 0, io.EOF // Length promised more than the segments hold
	}
	r.Length -= actual
	return actual, nil
}

// ReadByte returns the next byte.
func (r *MemoryReader) ReadByte() (b byte, err error) {
	b = xunsafe.Inline(func() byte {
		if r.Length > 0 {
			if list, i := r.Buffers, r.at.Index; uint(i) < uint(len(list)) {
				if segment, offset := list[i], r.at.Offset; uint(offset) < uint(len(segment)) {
					r.at.Offset = offset + 1
					r.Length--
					return segment[offset]
				}
			}
		}
		b, err = r.readByteSlow()
		return b
	})
	return b, err
}

//go:noinline
func (r *MemoryReader) readByteSlow() (byte, error) {
	if piece := r.next(1); piece != nil {
		return piece[0], nil
	}
	return 0, io.EOF
}

// ReadByteTo fills the targets in order, as far as the data goes.
func (r *MemoryReader) ReadByteTo(b ...*byte) (err error) {
	for _, target := range b {
		next, err := r.ReadByte()
		if err != nil {
			return err
		}
		*target = next
	}
	return nil
}

// ReadByteMask returns the bits of the next byte that are in mask.
func (r *MemoryReader) ReadByteMask(mask byte) (byte, error) {
	b, err := r.ReadByte()
	return b & mask, err
}

// ReadBytes returns a copy of exactly n bytes, or consumes nothing. It panics if
// n is negative.
func (r *MemoryReader) ReadBytes(n int) ([]byte, error) {
	if n < 0 {
		panic(invalid("cannot read %d bytes", n))
	}
	if n > r.Length {
		return nil, io.EOF
	}
	b := make([]byte, n)
	got, err := r.Read(b)
	if got < n {
		r.Unread(got)
		return nil, io.EOF
	}
	return b, err
}

// ReadBE reads n bytes as a big-endian number, of which the last four count. If
// there are too few, it consumes them.
func (r *MemoryReader) ReadBE(n int) (num uint32, err error) {
	for n > 0 {
		piece := r.next(n)
		if len(piece) == 0 {
			return 0, io.EOF
		}
		for _, b := range piece {
			num = num<<8 | uint32(b)
		}
		n -= len(piece)
	}
	return num, nil
}

// next consumes up to limit bytes of one segment. At the end it returns nil.
func (r *MemoryReader) next(limit int) []byte {
	if limit = min(limit, r.Length); limit <= 0 {
		return nil
	}
	piece := r.at.Next(r.list(), limit)
	r.Length -= len(piece)
	return piece
}

// LEB128Unmarshal reads an unsigned LEB128 number and returns it with its size.
// One that is cut short is consumed, with [io.EOF]. One that does not fit a uint,
// or has more than ten bytes, is another error and is not consumed.
func (r *MemoryReader) LEB128Unmarshal() (uint, int, error) {
	// Most numbers are short and lie in one segment. Four bytes fit any uint.
	if list, i := r.list(), r.at.Index; uint(i) < uint(len(list)) {
		segment, value := list[i], uint(0)
		for size := 0; size < 4 && size < r.Length && uint(r.at.Offset+size) < uint(len(segment)); {
			b := segment[r.at.Offset+size]
			value |= uint(b&0x7f) << (7 * size & 31)
			if size++; b < 0x80 {
				r.at.Offset += size
				r.Length -= size
				return value, size, nil
			}
		}
	}
	return r.leb128Slow()
}

func (r *MemoryReader) leb128Slow() (uint, int, error) {
	value, size, err := bytecursor.Uvarint(r.list(), r.at, max(r.Length, 0))
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		r.skip(r.Length)
		return 0, 0, io.EOF
	case err != nil || uint64(uint(value)) != value:
		return 0, 0, errOverflow
	}
	r.skip(size)
	return uint(value), size, nil
}

var errOverflow = errors.New("gomem: LEB128 number overflows a uint")

// Skip moves forward by n bytes. If there are too few, it does not move.
func (r *MemoryReader) Skip(n int) error {
	if n > 0 && n > r.Length {
		return io.EOF
	}
	r.skip(n)
	return nil
}

// skip moves forward by n bytes, or to the end.
func (r *MemoryReader) skip(n int) { r.Length -= r.at.Skip(r.list(), min(n, r.Length)) }

// Unread moves back by n bytes, or forward if n is negative. It panics if that is
// before the start or past the end.
func (r *MemoryReader) Unread(n int) {
	if n <= 0 {
		if n < -max(r.Length, 0) {
			panic(invalid("cannot unread %d bytes with %d left", n, r.Length))
		}
		r.skip(-n)
		return
	}
	if !r.at.Back(r.list(), n) {
		panic(invalid("cannot unread %d bytes at offset %d", n, r.Offset()))
	}
	r.Length += n
}

// GetCurrent returns the unread part of the current segment, without copying or
// consuming it. It panics at the end.
func (r *MemoryReader) GetCurrent() []byte {
	current := r.at.Current(r.list())
	if r.Length <= 0 || current == nil {
		panic(invalid("GetCurrent at the end of the data"))
	}
	return current[:min(len(current), r.Length)]
}

// MoveToEnd marks everything as read.
func (r *MemoryReader) MoveToEnd() {
	r.at, r.Length = bytecursor.Position{Index: len(r.list())}, 0
}

// Range hands the unread pieces, not copied, to yield, which may be nil. It consumes
// each when yield returns, so in yield the reader stands at the piece's start.
func (r *MemoryReader) Range(yield func([]byte)) { r.RangeN(r.Length, yield) }

// RangeN is [MemoryReader.Range] for at most n bytes. As in GoMem, a last piece
// that n cuts short is consumed before it is handed over.
func (r *MemoryReader) RangeN(n int, yield func([]byte)) {
	if yield == nil {
		r.skip(n)
		return
	}
	for n > 0 && r.Length > 0 {
		piece := r.at.Current(r.list())
		size := min(len(piece), r.Length)
		if size > n {
			yield(r.next(n))
			return
		}
		if size == 0 {
			return // Length promised more than the segments hold
		}
		yield(piece[:size:size])
		r.skip(size) // yield may have clipped the list, so this starts from r.at afresh
		n -= size
	}
}

// ClipFront removes the consumed bytes from the shared [Memory], and hands each
// removed piece to yield in order. The result of yield is ignored. The list and the
// offset change only after the last yield.
func (r *MemoryReader) ClipFront(yield func([]byte) bool) {
	if r.Offset() == 0 {
		return
	}
	if r.Length == 0 && r.at.Current(r.Buffers) == nil {
		r.MoveToEnd() // empty segments at the end go too
	}
	whole, head := r.at.Index, r.at.Offset
	if head > 0 && head == len(r.Buffers[whole]) {
		whole, head = whole+1, 0
	}
	for _, segment := range r.Buffers[:whole] {
		yield(segment)
	}
	if head > 0 {
		yield(r.Buffers[whole][:head:head])
		r.Buffers[whole] = r.Buffers[whole][head:]
	}
	r.Buffers = dropFront(r.Buffers, whole)
	r.Size, r.at = r.Length, bytecursor.Position{}
}

// dropFront moves a short rest down, so that a list that is fed and clipped
// keeps its array, and cuts a long one, so that clipping stays linear.
func dropFront(list [][]byte, n int) [][]byte {
	const worthMoving = 32
	if len(list)-n <= worthMoving {
		return slices.Delete(list, 0, n)
	}
	clear(list[:n])
	return list[n:]
}

// WriteTo writes the unread bytes, and then consumes those that were written.
func (r *MemoryReader) WriteTo(w io.Writer) (n int64, err error) {
	n, err = bytecursor.Write(w, r.list(), r.at, r.Length)
	r.skip(int(n))
	return n, err
}

// Pop always panics, as in GoMem.
func (r *MemoryReader) Pop() []byte { panic(invalid("a MemoryReader cannot Pop")) }
