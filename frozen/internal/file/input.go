package file

import (
	"math"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/savefile"
)

// damage is the cause of a failure that the file's contents are to blame for.
type damage string

func (d damage) Error() string { return string(d) }

func require(holds bool, otherwise damage) {
	if !holds {
		layout.Fail(otherwise)
	}
}

// An input reads some blocks of a file as one stream. Only a run of bytes or of fixed
// numbers goes on from one block into the next.
type input struct {
	file   *savefile.Reader
	blocks []savefile.Block // that are still to be read
	data   []byte
	at     int
}

// hasMore moves on to the next block if this one has ended.
func (in *input) hasMore() bool {
	for in.at == len(in.data) && len(in.blocks) > 0 {
		data, err := in.file.Read(in.blocks[0], in.data[:0])
		if err != nil {
			layout.Fail(err)
		}
		in.blocks, in.data, in.at = in.blocks[1:], data, 0
	}
	return in.at < len(in.data)
}

func (in *input) number() uint64 {
	if in.at == len(in.data) {
		in.hasMore()
	}
	n, next := codec.Varint(in.data, in.at)
	require(next >= 0, "a number is cut off or too large")
	in.at = next
	return n
}

// below reads a number that must be less than limit.
func (in *input) below(limit int) int {
	n := in.number()
	require(n < uint64(limit), "a count or a reference is out of range")
	return int(n)
}

// read fills b.
func (in *input) read(b []byte) {
	for len(b) > 0 {
		require(in.hasMore(), "a length goes past the end of its blocks")
		n := copy(b, in.data[in.at:])
		b, in.at = b[n:], in.at+n
	}
}

// peek returns the next n bytes and skips them, unless they go on in the next block.
func (in *input) peek(n int) (b []byte, ok bool) {
	if n > len(in.data)-in.at {
		return nil, false
	}
	in.at += n
	return in.data[in.at-n : in.at], true
}

// left is for the index, which is one block.
func (in *input) left() int { return len(in.data) - in.at }

func (in *input) text() string {
	b, ok := in.peek(in.below(math.MaxInt))
	require(ok, "a name goes past the end of the index")
	return string(b)
}
