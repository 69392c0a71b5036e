package arena

import (
	"fmt"
	"io"
	"slices"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Writer builds one slice of bytes in an arena, in place for as long as no other
// pointer-free data is allocated there. It and its results are valid until the
// arena is reset, and only the goroutine that may call the arena may call it.
//
// A write that the arena has no room for writes nothing and returns the error.
type Writer struct {
	arena *Arena
	bytes []byte
}

var errNoArena = fmt.Errorf("arena: %w: the Writer has no arena; make it with Arena.NewWriter", memyard.ErrInvalidArgument)

// NewWriter returns an empty writer that builds in a.
func (a *Arena) NewWriter() *Writer { return &Writer{arena: a} }

// Grow makes room for n more bytes.
func (w *Writer) Grow(n int) (err error) {
	if w == nil || w.arena == nil {
		return errNoArena
	}
	if n < 0 {
		return fmt.Errorf("arena: %w: size %d is negative; pass 0 or more", memyard.ErrInvalidArgument, n)
	}
	w.bytes, err = reserve(w.arena, w.bytes, n)
	return err
}

// Write appends p.
func (w *Writer) Write(p []byte) (int, error) { return w.WriteString(xunsafe.String(p)) }

// WriteString appends s.
func (w *Writer) WriteString(s string) (int, error) {
	if w == nil || len(s) > cap(w.bytes)-len(w.bytes) {
		if err := w.Grow(len(s)); err != nil {
			return 0, err
		}
	}
	w.bytes = append(w.bytes, s...)
	return len(s), nil
}

// WriteByte appends c.
func (w *Writer) WriteByte(c byte) error {
	if w == nil || len(w.bytes) == cap(w.bytes) {
		if err := w.Grow(1); err != nil {
			return err
		}
	}
	w.bytes = append(w.bytes, c)
	return nil
}

// ReadFrom appends what r gives until io.EOF, and keeps what it has read if r or
// the arena fails first.
func (w *Writer) ReadFrom(r io.Reader) (total int64, err error) {
	const leastRead = 512
	if w == nil {
		return 0, errNoArena
	}
	for err == nil {
		if len(w.bytes) == cap(w.bytes) && w.Grow(leastRead) != nil {
			if err := w.Grow(1); err != nil {
				return total, err
			}
		}
		var n int
		room := w.bytes[len(w.bytes):cap(w.bytes)]
		n, err = r.Read(room)
		w.bytes = w.bytes[:len(w.bytes)+len(room[:n])]
		total += int64(n)
	}
	if err == io.EOF {
		err = nil
	}
	return total, err
}

// Len returns the number of bytes written.
func (w *Writer) Len() int { return len(w.Bytes()) }

// Bytes returns what has been written, without copying it and with len == cap.
// Later writes leave it unchanged.
func (w *Writer) Bytes() []byte {
	if w == nil {
		return nil
	}
	return slices.Clip(w.bytes)
}

// String returns the same bytes as Bytes, which must then not be changed.
func (w *Writer) String() string { return xunsafe.String(w.Bytes()) }
