package bytecursor

import (
	"io"
	"net"
	"sync"
)

// A vector is a private copy of a list, because net.Buffers consumes the one it
// writes. Its fields escape, so vectors are pooled.
type vector struct {
	pieces    [][]byte
	unwritten net.Buffers
	gathered  []byte // for writeDatagram
}

var vectors = sync.Pool{New: func() any { return new(vector) }}

// Write writes the bytes of list that start at from, but at most limit of them.
// A connection that sends datagrams gets them as one. A stream connection of package
// net gets a vectored write, and any other writer one call for each segment that is
// not empty. Once warm it allocates nothing, except for a datagram over 64 KiB.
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
	switch conn, isConn := w.(net.Conn); {
	case !isConn || len(v.pieces) <= 1:
		written, err = writeEach(w, v.pieces)
	case sendsDatagrams(conn):
		written, err = v.writeDatagram(conn, total)
	default:
		v.unwritten = v.pieces
		written, err = v.unwritten.WriteTo(w)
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
