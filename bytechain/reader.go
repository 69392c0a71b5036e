package bytechain

import (
	"io"
	"math"
	"slices"

	"github.com/memyard/memyard/internal/engine/bytecursor"
)

// A Reader reads a [Chain] without changing or holding it. The zero value is
// empty. One goroutine at a time may use a Reader, except that ReadAt is safe
// from many, and any number of readers may read one chain. To look ahead, note
// the Offset and Seek back; a copy of a Reader would share its buffer.
//
// A reader sees bytes that are added to the end of its chain, even after io.EOF.
// After Discard, Truncate, Prepend, Flatten or Release on the chain it panics
// with [ErrStaleReader] until it is Reset.
//
// Calls that need an exact number of bytes do all or nothing. With too few they
// leave the position alone and return io.ErrUnexpectedEOF, or io.EOF if there
// are none.
type Reader struct {
	// The position is start+next. The window is a cache: the first end bytes of the
	// index-th segment, which begins at start. It is empty if end is 0.
	//
	// The reader points at the segment's entry in the chain's list, and not at its
	// bytes. The chain clears that entry before it frees them, so a reader is never
	// left pointing at unmapped memory, which could crash the collector.
	entry     *[]byte // valid while version is the chain's
	next, end int
	chain     *Chain
	version   uint
	epoch     uint
	start     int64
	index     int

	scratch []byte // for views that straddle segments
}

// empty is the chain of the zero Reader. Nothing writes to it.
var empty Chain

// NewReader returns a reader at the start of c.
func (c *Chain) NewReader() *Reader { return &Reader{chain: c, epoch: c.usable().epoch} }

// Reset puts r at the start of c. A nil c is empty.
func (r *Reader) Reset(c *Chain) {
	if r == nil {
		panic(errNilReader)
	}
	if c == nil {
		c = &empty
	}
	*r = Reader{chain: c, epoch: c.epoch, scratch: r.scratch}
}

// source returns the chain, once it is known to be as r left it.
func (r *Reader) source() *Chain {
	if r == nil {
		panic(errNilReader)
	}
	if r.chain == nil {
		return &empty
	}
	if r.epoch != r.chain.epoch {
		panic(ErrStaleReader)
	}
	return r.chain
}

// has reports whether the next n > 0 bytes can be taken from the window.
func (r *Reader) has(n int) bool {
	return r != nil && uint(n-1) < uint(r.end-r.next) && r.version == r.chain.version
}

// unread returns the bytes of the window from the position on.
func (r *Reader) unread() []byte { return (*r.entry)[r.next:] }

// openWindow moves the window and the position to at, which is in a segment.
func (r *Reader) openWindow(at bytecursor.Position) {
	c := r.chain
	r.entry, r.version = &c.data[c.head+at.Index], c.version
	r.index, r.start, r.next, r.end = at.Index, int64(c.offsetOf(at.Index)), at.Offset, len(*r.entry)
}

func (r *Reader) position() int64 { return r.start + int64(r.next) }

// moveTo sets the position, and keeps the window if that lies in it.
func (r *Reader) moveTo(position int64) {
	if next := position - r.start; next >= 0 && next <= int64(r.end) {
		r.next = int(next)
	} else {
		r.start, r.next, r.end = position, 0, 0
	}
}

// moveWindow moves the window to the next unread byte and returns where that is. At
// the end it returns the end.
func (r *Reader) moveWindow() ([][]byte, bytecursor.Position) {
	c := r.source()
	list := c.segments()
	if r.next < r.end {
		at := bytecursor.Position{Index: r.index, Offset: r.next}
		r.openWindow(at) // a write may have lengthened the segment or moved its entry
		return list, at
	}
	offset := r.Offset()
	if offset == c.size {
		return list, bytecursor.Position{Index: len(list)}
	}
	at := bytecursor.Position{Index: r.index + 1}
	if at.Index >= len(list) || c.offsetOf(at.Index) != offset {
		at = c.locate(offset)
	}
	r.openWindow(at)
	return list, at
}

// need returns the error for a call that must have n bytes, or nil.
func (r *Reader) need(n int) error {
	switch left := r.Len(); {
	case n < 0:
		return invalid("cannot read %d bytes", n)
	case n <= left:
		return nil
	case left == 0:
		return io.EOF
	default:
		return io.ErrUnexpectedEOF
	}
}

// Len returns the number of unread bytes.
func (r *Reader) Len() int { return r.source().size - r.Offset() }

// Offset returns the number of the chain's bytes that lie before the position.
func (r *Reader) Offset() int { return int(min(int64(r.source().size), r.position())) }

// Read implements [io.Reader]. It fills p unless the chain ends first.
func (r *Reader) Read(p []byte) (int, error) {
	if r.has(len(p)) {
		r.next += copy(p, r.unread())
		return len(p), nil
	}
	list, at := r.moveWindow()
	if at.Index == len(list) {
		return 0, io.EOF
	}
	n := at.Read(list, p)
	r.openWindow(at)
	return n, nil
}

// ReadFull fills p, or reads nothing.
func (r *Reader) ReadFull(p []byte) error {
	err := r.need(len(p))
	if err == nil && len(p) > 0 {
		_, err = r.Read(p)
	}
	return err
}

// ReadAt implements [io.ReaderAt].
func (r *Reader) ReadAt(p []byte, offset int64) (int, error) {
	c := r.source()
	if offset < 0 {
		return 0, invalid("cannot read at offset %d", offset)
	}
	if offset >= int64(c.size) {
		return 0, io.EOF
	}
	at := c.locate(int(offset))
	if n := at.Read(c.segments(), p); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

// ReadByte implements [io.ByteReader].
func (r *Reader) ReadByte() (byte, error) { return r.readByte((*Reader).refill) }

// readByte takes refill as a parameter because the compiler charges less for
// calling one, which is what lets ReadByte be inlined.
func (r *Reader) readByte(refill func(*Reader) error) (b byte, err error) {
	if r == nil || r.next >= r.end || r.version != r.chain.version {
		if err = refill(r); err != nil {
			return
		}
	}
	b = (*r.entry)[r.next]
	r.next++
	return
}

func (r *Reader) refill() error {
	if list, at := r.moveWindow(); at.Index == len(list) {
		return io.EOF
	}
	return nil
}

// UnreadByte implements [io.ByteScanner]. It is Unread(1).
func (r *Reader) UnreadByte() error { return r.Unread(1) }

// Unread moves back by n bytes. If fewer lie before the position, it returns an
// error and does not move.
func (r *Reader) Unread(n int) error {
	r.source()
	if n < 0 || int64(n) > r.position() {
		return invalid("cannot unread %d bytes at offset %d", n, r.position())
	}
	r.moveTo(r.position() - int64(n))
	return nil
}

// Discard skips exactly n bytes.
func (r *Reader) Discard(n int) error {
	err := r.need(n)
	if err == nil {
		r.moveTo(r.position() + int64(n))
	}
	return err
}

// Seek implements [io.Seeker]. A position past the end is allowed, and reads as
// io.EOF until the chain grows past it.
func (r *Reader) Seek(offset int64, whence int) (int64, error) {
	base := int64(r.source().size)
	switch whence {
	case io.SeekStart:
		base = 0
	case io.SeekCurrent:
		base = r.position()
	case io.SeekEnd:
	default:
		return 0, invalid("unknown whence %d", whence)
	}
	if offset < -base || offset > math.MaxInt64-base {
		return 0, invalid("cannot seek by %d from offset %d", offset, base)
	}
	r.moveTo(base + offset)
	return base + offset, nil
}

// Peek returns the next n bytes without consuming them, or nil and an error. It
// copies only if they straddle segments, into a buffer that r reuses. The slice
// is read-only and lasts until the next call on r or change to the chain.
func (r *Reader) Peek(n int) ([]byte, error) {
	if !r.has(n) {
		if err := r.need(n); err != nil {
			return nil, err
		}
		if list, at := r.moveWindow(); n == 0 {
			return []byte{}, nil
		} else if n > r.end-r.next {
			r.scratch = slices.Grow(r.scratch[:0], n)
			at.Read(list, r.scratch[:n])
			return r.scratch[:n:n], nil
		}
	}
	return r.unread()[:n:n], nil
}

// Next is Peek that consumes the bytes.
func (r *Reader) Next(n int) ([]byte, error) {
	b, err := r.Peek(n)
	r.moveTo(r.position() + int64(len(b)))
	return b, err
}

// Range consumes exactly n bytes and passes them to visit in pieces, never
// copied. The pieces are read-only views that last while the chain has them.
func (r *Reader) Range(n int, visit func(piece []byte)) error {
	if err := r.need(n); err != nil {
		return err
	}
	for n > 0 {
		list, at := r.moveWindow()
		piece := at.Next(list, n)
		if piece == nil {
			return io.ErrUnexpectedEOF // visit has moved r
		}
		r.next += len(piece)
		n -= len(piece)
		visit(piece)
	}
	return nil
}

// ReadShared consumes exactly n bytes and adds them to the end of dst, as
// [Chain.AppendSlice] does. dst then holds them, whatever becomes of r's chain.
func (r *Reader) ReadShared(dst *Chain, n int) error {
	if err := r.need(n); err != nil {
		return err
	}
	_, at := r.moveWindow()
	dst.share(r.source(), at, n)
	r.moveTo(r.position() + int64(n))
	return nil
}

// WriteTo implements [io.WriterTo]. It writes the unread bytes as
// [Chain.WriteTo] does, and consumes those that w took.
func (r *Reader) WriteTo(w io.Writer) (int64, error) {
	list, at := r.moveWindow()
	n, err := bytecursor.Write(w, list, at, r.Len())
	r.moveTo(r.position() + n)
	return n, err
}
