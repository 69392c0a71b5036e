package bytechain

import (
	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/bytecursor"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A Chain is a sequence of bytes that lies in any number of segments. The zero
// value is empty, ready, and writes to Go memory. A copy of a Chain that has held
// anything panics at its first call, since both would free the same blocks.
//
// A chain holds what was written to it, adopted by it or shared into it, until
// those bytes are cut off or the chain is released. Borrowed bytes stay the
// lender's.
//
// One goroutine at a time may change a chain. While none does, any number may
// read it, which includes WriteTo and sharing from it. Chains that share bytes
// are independent and need no lock between them. The last to let go calls the
// allocator's Free on its own goroutine, so that allocator must allow it, and
// must stay open until then.
type Chain struct {
	_ noCopy
	list

	// epoch counts the changes that move or remove bytes, for readers to notice.
	epoch uint

	from memyard.Allocator // nil means Go memory
	room room
}

// noCopy makes go vet report a copied Chain, whose blocks would be freed twice.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// New returns an empty chain that writes to memory from a. A nil a means Go
// memory.
func New(a memyard.Allocator) *Chain { return &Chain{from: a} }

// usable returns c, and panics with advice if it is nil or a copy.
func (c *Chain) usable() *Chain {
	if c == nil {
		panic(errNilChain)
	}
	if c.self != &c.list && c.self != nil {
		panic(errCopiedChain)
	}
	return c
}

// outdateReaders makes every reader of c stale.
func (c *Chain) outdateReaders() {
	c.epoch++
	c.version++
}

// Len returns the number of bytes in c.
func (c *Chain) Len() int { return c.usable().size }

// Borrow adds b to the end, neither copied nor owned. It must stay valid and
// unchanged while c, or a chain that c shares it with, has any of it.
func (c *Chain) Borrow(b []byte) { c.Adopt(b, nil) }

// Adopt adds b to the end without copying, and calls from.Free(b[:cap(b)]) once
// no chain has any of it: at once, if b is empty. The caller gives b up. A nil
// from means Go memory.
func (c *Chain) Adopt(b []byte, from memyard.Allocator) {
	c.usable()
	if err := c.checkGrowth(len(b)); err != nil {
		panic(err)
	}
	if len(b) > 0 {
		c.pushBack(b, newBlock(b, from))
	} else if from != nil {
		from.Free(b)
	}
}

// AppendShared adds the bytes of src to the end of c without copying them. Later
// writes to either chain never touch those bytes. src is only read, and may be c.
func (c *Chain) AppendShared(src *Chain) { c.share(src, bytecursor.Position{}, src.Len()) }

// AppendSlice is AppendShared for the bytes of src from start up to end. It
// panics unless 0 <= start <= end <= src.Len().
func (c *Chain) AppendSlice(src *Chain, start, end int) {
	if start < 0 || start > end || end > src.usable().size {
		panic(invalid("cannot slice [%d:%d] of %d bytes; pass bounds in order, from 0 to Len", start, end, src.Len()))
	}
	c.share(src, src.locate(start), end-start)
}

func (c *Chain) share(src *Chain, from bytecursor.Position, n int) {
	c.usable()
	if err := c.checkGrowth(n); err != nil {
		panic(err)
	}
	for index, offset := from.Index, from.Offset; n > 0; index, offset = index+1, 0 {
		// src.head is read each time, because pushBack moves it when src is c.
		piece, b := src.data[src.head+index][offset:], src.links[src.head+index].block
		piece = piece[:min(len(piece), n)]
		b.hold()
		c.pushBack(piece, b)
		n -= len(piece)
	}
}

// Discard cuts the first n bytes off. It panics unless 0 <= n <= c.Len().
func (c *Chain) Discard(n int) {
	c.usable()
	if n < 0 || n > c.size {
		panic(invalid("cannot discard %d of %d bytes; pass a number from 0 to Len", n, c.size))
	}
	c.outdateReaders()
	c.cutFront(n)
}

// Truncate cuts off all but the first n bytes. It panics unless
// 0 <= n <= c.Len().
func (c *Chain) Truncate(n int) {
	c.usable()
	if n < 0 || n > c.size {
		panic(invalid("cannot keep %d of %d bytes; pass a number from 0 to Len", n, c.size))
	}
	c.outdateReaders()
	c.cutBack(c.size - n)
}

// Release empties c for reuse with the same allocator, and frees the blocks that
// no other chain holds. It may be repeated. A chain that was emptied by Discard
// or Truncate still needs it, since that keeps the room for its next write.
func (c *Chain) Release() {
	c.usable()
	if invariant.Enabled {
		c.verify()
	}
	c.outdateReaders()
	c.cutFront(c.size)
	c.room.leave()
	c.room.nextSize = 0
}

// Held returns the size of the allocations that c keeps from being freed. Each
// counts in full, however little of it c has and whoever else holds it. Borrowed
// bytes and Go memory do not count. Held visits every segment.
func (c *Chain) Held() int {
	c.usable()
	total := 0
	seen := map[*block]bool{nil: true}
	count := func(b *block) {
		if !seen[b] {
			seen[b] = true
			total += b.size()
		}
	}
	count(c.room.block)
	for _, entry := range c.links[c.head:c.tail] {
		count(entry.block)
	}
	return total
}
