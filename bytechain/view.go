package bytechain

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/memyard/memyard/internal/engine/bytecursor"
)

// Segments visits the segments of c in order. None is empty. They are read-only
// views that last while c has their bytes, and c must not change during the loop.
func (c *Chain) Segments() iter.Seq[[]byte] {
	c.usable()
	return func(yield func([]byte) bool) {
		for _, segment := range c.segments() {
			if !yield(segment) {
				return
			}
		}
	}
}

// WriteTo writes all of c to w, and leaves c as it is. A [net.Conn] that sends
// datagrams, wrapped or not, gets one datagram or returns an error. A stream
// connection of package net gets a vectored write, and any other writer a call for
// each segment. After an error, Discard what was written to go on from there.
func (c *Chain) WriteTo(w io.Writer) (int64, error) {
	c.usable()
	return bytecursor.Write(w, c.segments(), bytecursor.Position{}, c.size)
}

// AppendTo appends a copy of c's bytes to dst and returns the result.
func (c *Chain) AppendTo(dst []byte) []byte {
	c.usable()
	dst = slices.Grow(dst, c.size)
	for _, segment := range c.segments() {
		dst = append(dst, segment...)
	}
	return dst
}

// Flatten makes c one segment, copying it to a new block if it has several, and
// returns that segment: a read-only view that lasts while c has its bytes. If
// the allocator refuses, it returns that error and changes nothing.
func (c *Chain) Flatten() ([]byte, error) {
	c.usable()
	var flat []byte
	if old := c.segments(); len(old) == 1 {
		flat = old[0]
	} else if len(old) > 1 {
		var err error
		if flat, err = allocate(c.size, c.from); err != nil {
			return nil, fmt.Errorf("bytechain: %w", err)
		}
		new(bytecursor.Position).Read(old, flat)
		c.Release()
		c.Adopt(flat, c.from)
	}
	c.outdateReaders()
	c.room.reserved = 0
	return flat, nil
}

// Equal reports whether c and other have the same bytes, however they are split.
func (c *Chain) Equal(other *Chain) bool { return c.Len() == other.Len() && c.Compare(other) == 0 }

// Compare orders c and other by their bytes, as [bytes.Compare] does.
func (c *Chain) Compare(other *Chain) int {
	c.usable()
	other.usable()
	var at bytecursor.Position
	for _, ours := range c.segments() {
		for len(ours) > 0 {
			theirs := at.Next(other.segments(), len(ours))
			if theirs == nil {
				return +1
			}
			if order := bytes.Compare(ours[:len(theirs)], theirs); order != 0 {
				return order
			}
			ours = ours[len(theirs):]
		}
	}
	return cmp.Compare(c.size, other.size)
}
