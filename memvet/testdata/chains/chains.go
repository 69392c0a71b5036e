package chains

import (
	"io"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytechain"
)

func earlyReturn(a memyard.Allocator, r io.Reader, w io.Writer) error {
	c := bytechain.New(a) // want "leak: the result of New is not given back before the return at line 13; call Release there"
	if _, err := io.Copy(c, r); err != nil {
		return err
	}
	_, err := c.WriteTo(w)
	c.Release()
	return err
}

func whileReading(a memyard.Allocator, p []byte) error {
	c := bytechain.New(a) // want "before the return"
	c.Write(p)
	if _, err := c.NewReader().ReadUvarint(); err != nil {
		return err
	}
	c.Release()
	return nil
}

// The rest is correct.

func stillEmpty(a memyard.Allocator, p []byte) error {
	c := bytechain.New(a)
	if len(p) == 0 {
		return nil
	}
	room, err := c.Reserve(len(p))
	if err != nil {
		return err
	}
	c.Commit(copy(room, p))
	c.Release()
	return nil
}

func inGoMemory(p []byte) {
	c, d := bytechain.New(nil), bytechain.New(memyard.GoHeap{})
	c.Write(p)
	d.Write(p)
	if c.Len() > 1 {
		return
	}
	c.Release()
	d.Release()
}

func handedOn(a memyard.Allocator, p []byte, n int) (*bytechain.Chain, io.Reader) {
	c := bytechain.New(a)
	c.Write(p)
	switch n {
	case 1:
		return c, nil
	case 2:
		return nil, c.NewReader()
	}
	c.Release()
	c.Release()
	return nil, nil
}

func reused(a memyard.Allocator, p []byte) {
	c := bytechain.New(a)
	defer c.Release()
	r := c.NewReader()
	for range 2 {
		c.Write(p)
		r.Reset(c)
		r.ReadByte()
		c.Release()
	}
}
