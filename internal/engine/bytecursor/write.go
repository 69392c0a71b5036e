package bytecursor

import (
	"io"
	"net"
	"sync"
)

// A vector is a private copy of a list, because net.Buffers consumes the one it
// writes. Both fields escape, so vectors are pooled.
type vector struct {
	pieces    [][]byte
	unwritten net.Buffers
}

var vectors = sync.Pool{New: func() any { return new(vector) }}

// Write writes the bytes of list that start at from, but at most limit of them.
// A connection of package net gets one vectored write, and any other writer one
// call for each segment that is not empty. Once warm it allocates nothing.
func Write(w io.Writer, list [][]byte, from Position, limit int) (written int64, err error) {
	v, _ := vectors.Get().(*vector)
	total := 0
	for total < limit {
		piece := from.Next(list, limit-total)
		if piece == nil {
			break
		}
		v.pieces = append(v.pieces, piece)
		total += len(piece)
	}
	if _, isConn := w.(net.Conn); isConn && len(v.pieces) > 1 {
		v.unwritten = v.pieces
		written, err = v.unwritten.WriteTo(w)
	} else {
		written, err = writeEach(w, v.pieces)
	}
	if err == nil && written < int64(total) {
		err = io.ErrShortWrite
	}
	clear(v.pieces)
	v.pieces, v.unwritten = v.pieces[:0], nil
	vectors.Put(v)
	return written, err
}

// writeEach stops at a short write. net.Buffers would go on and leave a gap.
func writeEach(w io.Writer, pieces [][]byte) (written int64, err error) {
	for _, piece := range pieces {
		n, err := w.Write(piece)
		written += int64(n)
		if err != nil || n < len(piece) {
			return written, err
		}
	}
	return written, nil
}
