package bytechain_test

import (
	"io"
	"testing"

	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/bytepool"
)

func BenchmarkWrite(b *testing.B) {
	pool := bytepool.New(bytepool.Options{})
	defer pool.Close()
	c, field := bytechain.New(pool), make([]byte, 16)
	defer c.Release()
	for b.Loop() {
		if _, _ = c.Write(field); c.Len() >= 64<<10 {
			c.Release()
		}
	}
}

func BenchmarkShareAndFrame(b *testing.B) {
	pool := bytepool.New(bytepool.Options{})
	defer pool.Close()
	packet, frame, header := bytechain.New(pool), bytechain.New(pool), make([]byte, 12)
	defer packet.Release()
	_, _ = packet.Write(make([]byte, 1200))
	for b.Loop() {
		frame.AppendShared(packet)
		_ = frame.Prepend(header)
		_, _ = frame.WriteTo(io.Discard)
		frame.Release()
	}
}

func chainToRead() (*bytechain.Chain, *bytechain.Reader) {
	c := new(bytechain.Chain)
	for range 64 {
		c.Borrow(make([]byte, 1400))
	}
	return c, c.NewReader()
}

func BenchmarkReadByte(b *testing.B) {
	c, r := chainToRead()
	for b.Loop() {
		if _, err := r.ReadByte(); err != nil {
			r.Reset(c)
		}
	}
}

func BenchmarkReadUintBE(b *testing.B) {
	c, r := chainToRead()
	for b.Loop() {
		if _, err := r.ReadUintBE(4); err != nil {
			r.Reset(c)
		}
	}
}
