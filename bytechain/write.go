package bytechain

import (
	"io"
)

// Write copies p to the end of c. If the allocator refuses, it returns that
// error and the number of bytes that it did add.
func (c *Chain) Write(p []byte) (int, error) { return write(c, p) }

// WriteString is Write for a string.
func (c *Chain) WriteString(s string) (int, error) { return write(c, s) }

// WriteByte is Write for one byte.
func (c *Chain) WriteByte(b byte) error {
	_, err := write(c, []byte{b})
	return err
}

func write[Bytes []byte | string](c *Chain, p Bytes) (written int, err error) {
	c.usable()
	c.room.reserved = 0
	if err := c.checkGrowth(len(p)); err != nil {
		return 0, err
	}
	for written < len(p) {
		if len(c.room.free()) == 0 {
			if err := c.room.replace(min(len(p)-written, largestBlock), c.from); err != nil {
				return written, err
			}
		}
		n := copy(c.room.free(), p[written:])
		c.extend(n)
		written += n
	}
	return written, nil
}

// extend adds the first n > 0 free bytes of the room to the end.
func (c *Chain) extend(n int) {
	r := &c.room
	if last := c.tail - 1; last >= c.head && r.endsWith(c.data[last], c.links[last].block) {
		start, end := r.used-len(c.data[last]), r.used+n
		c.data[last], r.used = r.memory[start:end:end], end
		c.size += n
		return
	}
	c.pushBack(r.take(n))
}

// Prepend copies p to the front of c, as one segment. No other byte moves. If
// the allocator refuses, it returns that error and adds nothing.
func (c *Chain) Prepend(p []byte) error {
	if err := c.prepare(len(p)); err != nil {
		return err
	}
	c.outdateReaders()
	if len(p) > 0 {
		c.pushFront(c.room.take(copy(c.room.free(), p)))
	}
	return nil
}

// prepare ends any reservation and makes room for n bytes in one piece.
func (c *Chain) prepare(n int) error {
	c.usable()
	c.room.reserved = 0
	if err := c.checkGrowth(n); err != nil {
		return err
	}
	c.self = &c.list
	return c.room.ensure(n, c.from)
}

// Reserve returns n zeroed bytes for the caller to fill and then Commit. They
// are not yet part of c. The reservation, and the slice with it, ends with
// Commit, Release, Flatten, or any call that reserves or copies bytes into c.
func (c *Chain) Reserve(n int) ([]byte, error) {
	b, err := c.ReserveUninit(n)
	clear(b)
	return b, err
}

// ReserveUninit is Reserve without the zeroing: the bytes may be another
// user's old data.
func (c *Chain) ReserveUninit(n int) ([]byte, error) {
	if n < 0 {
		return nil, invalid("cannot reserve %d bytes", n)
	}
	if err := c.prepare(n); err != nil {
		return nil, err
	}
	c.room.reserved = n
	return c.room.free()[:n:n], nil
}

// Commit adds the first n reserved bytes to the end of c, and keeps the rest for
// later writes. It panics if n is negative or more than is reserved.
func (c *Chain) Commit(n int) {
	c.usable()
	if n < 0 || n > c.room.reserved {
		panic(invalid("cannot commit %d bytes with %d reserved; commit no more than the last Reserve gave, before any other write", n, c.room.reserved))
	}
	if err := c.checkGrowth(n); err != nil {
		panic(err)
	}
	c.room.reserved = 0
	if n > 0 {
		c.extend(n)
	}
}

// ReadFrom adds the bytes of r to the end of c until io.EOF, reading straight
// into c's own memory. After an error, c has all that was read before it.
func (c *Chain) ReadFrom(r io.Reader) (total int64, err error) {
	const smallestRead = 512
	for {
		if err := c.prepare(smallestRead); err != nil {
			return total, err
		}
		free := c.room.free()
		c.room.reserved = len(free)
		n, err := r.Read(free)
		c.Commit(n) // which also refuses a count that no reader may return
		total += int64(n)
		if err == io.EOF {
			return total, nil
		}
		if err != nil {
			return total, err
		}
	}
}
