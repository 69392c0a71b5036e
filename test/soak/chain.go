package main

import (
	"slices"

	"github.com/memyard/memyard/bytechain"
)

// stream writes to a chain, cuts it, and shares parts of it with other goroutines.
type stream struct {
	seat
	chain *bytechain.Chain
	want  []byte
}

const chainName = "bytechain"

func openChain(s seat) job { return &stream{seat: s, chain: bytechain.New(s.backing(s.dice))} }

func (j *stream) step() {
	data, at := j.contents(j.smallSize()), j.IntN(len(j.want)+1)
	var err error
	switch j.IntN(16) {
	case 0:
		j.chain.Discard(at)
		j.want = j.want[at:]
	case 1:
		j.chain.Truncate(at)
		j.want = j.want[:at]
	case 2:
		if err = j.chain.Prepend(data); err == nil {
			j.want = slices.Concat(data, j.want)
		}
	case 3:
		_, err = j.chain.Flatten()
	case 4, 5:
		from := pick(j.dice, j.sources)
		var b []byte
		if b, err = from.TryAlloc(len(data)); err == nil {
			copy(b, data)
			j.chain.Adopt(b, from.Allocator)
			j.want = append(j.want, data...)
		}
	case 6, 7, 8:
		part, want := bytechain.New(nil), slices.Clone(j.want[at:])
		part.AppendSlice(j.chain, at, len(j.want))
		j.dispose(func(*worker) { releaseChain(part, want) })
	default:
		var n int
		n, err = j.chain.Write(data)
		j.want = append(j.want, data[:n]...)
	}
	j.did(chainName, err)
}

func (j *stream) close() { releaseChain(j.chain, j.want) }

func releaseChain(c *bytechain.Chain, want []byte) {
	check(c.Len() == len(want), "corruption in %s: %d bytes of %d", chainName, c.Len(), len(want))
	for segment := range c.Segments() {
		checkSame(chainName, segment, want[:len(segment)])
		want = want[len(segment):]
	}
	c.Release()
}
