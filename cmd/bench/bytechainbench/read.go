package bytechainbench

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
)

const (
	segmentCount = 64
	segmentSize  = 1500

	ours      = "bytechain.Reader"
	yardstick = "bytes.Reader"
)

func read(r *measure.Report) {
	flat := make([]byte, segmentCount*segmentSize)
	var random workload.Rand
	for i := range flat {
		flat[i] = byte(random.Uint64())
	}
	var chain bytechain.Chain
	for segment := range slices.Chunk(flat, segmentSize) {
		chain.Borrow(bytes.Clone(segment))
	}
	chained, plain := chain.NewReader(), bytes.NewReader(flat)

	// compare times two ways to sum all the data in values of size bytes.
	compare := func(title string, size int, sumChain func(*bytechain.Reader) uint64, sumFlat func(*bytes.Reader) uint64) measure.Column {
		plain.Reset(flat)
		want := sumFlat(plain)
		side := func(name string, pass func() uint64) measure.Side {
			passes := 400 * size
			return measure.PerOp(name, passes*len(flat)/size, func(int) {
				for range passes {
					if got := pass(); got != want {
						panic(fmt.Errorf("%s summed to %d, not %d", name, got, want))
					}
				}
			})
		}
		return r.Compare(title,
			side(ours, func() uint64 { chained.Reset(&chain); return sumChain(chained) }),
			side(yardstick, func() uint64 { plain.Reset(flat); return sumFlat(plain) }))
	}
	r.Note("The chain has %d segments of %d B, and `bytes.Reader` the same bytes in one slice.", segmentCount, segmentSize)
	r.Show([]measure.Column{
		compare("A byte (ns)", 1, sumChainBytes, sumFlatBytes), compare("A big-endian 32-bit integer (ns)", 4, sumChainWords, sumFlatWords),
	}, measure.Over(ours, yardstick))
}

// The loops are written out for each reader, so that each call can be inlined
// as it would be in a parser.

func sumChainBytes(r *bytechain.Reader) (sum uint64) {
	for {
		b, err := r.ReadByte()
		if err != nil {
			return sum
		}
		sum += uint64(b)
	}
}

func sumFlatBytes(r *bytes.Reader) (sum uint64) {
	for {
		b, err := r.ReadByte()
		if err != nil {
			return sum
		}
		sum += uint64(b)
	}
}

func sumChainWords(r *bytechain.Reader) (sum uint64) {
	for {
		v, err := r.ReadUintBE(4)
		if err != nil {
			return sum
		}
		sum += v
	}
}

func sumFlatWords(r *bytes.Reader) (sum uint64) {
	var word [4]byte
	for {
		if n, _ := r.Read(word[:]); n < len(word) {
			return sum
		}
		sum += uint64(binary.BigEndian.Uint32(word[:]))
	}
}
