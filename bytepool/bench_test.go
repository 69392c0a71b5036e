package bytepool_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/memyard/memyard/bytepool"
)

// replace keeps count buffers, and replaces the one that pick chooses.
func replace(b *testing.B, count int, pick func(turn int) int, alloc func(p *bytepool.Pool, n int) []byte) {
	p := bytepool.New(bytepool.Options{})
	defer p.Close()
	live := make([][]byte, count)
	for turn := 0; b.Loop(); turn++ {
		i := pick(turn) & (count - 1)
		p.Free(live[i])
		live[i] = alloc(p, 64+turn*61%1400)
	}
}

func oldest(turn int) int { return turn }
func atRandom(int) int    { return rand.Int() }

func BenchmarkPair(b *testing.B)   { replace(b, 1, oldest, (*bytepool.Pool).AllocUninit) }
func BenchmarkStream(b *testing.B) { replace(b, 1<<10, oldest, (*bytepool.Pool).AllocUninit) }
func BenchmarkChurn(b *testing.B)  { replace(b, 1<<16, atRandom, (*bytepool.Pool).AllocUninit) }

func BenchmarkPackets(b *testing.B) {
	replace(b, 1<<10, oldest, func(p *bytepool.Pool, n int) []byte {
		packet := p.Keep(p.AllocUninit(1600), n)
		p.FreePart(packet[:12])
		return packet[12:]
	})
}

// A packetSize is a reader that claims packets of that size.
type packetSize int

func (n *packetSize) Read([]byte) (int, error) { return int(*n), nil }

func BenchmarkReadOnce(b *testing.B) {
	size := new(packetSize)
	read := func(p *bytepool.Pool, n int) []byte {
		*size = packetSize(n)
		packet, _ := p.ReadOnce(size, 16<<10)
		return packet
	}
	b.Run("stream", func(b *testing.B) { replace(b, 1<<10, oldest, read) })
	b.Run("churn", func(b *testing.B) { replace(b, 1<<13, atRandom, read) })

	// Unlike the reader above, a real one writes, and so waits for memory wherever its room is.
	source, packets := make([]byte, 16<<10), new(bytes.Reader)
	b.Run("churn with bytes", func(b *testing.B) {
		replace(b, 1<<13, atRandom, func(p *bytepool.Pool, n int) []byte {
			packets.Reset(source[:n])
			packet, _ := p.ReadOnce(packets, len(source))
			return packet
		})
	})
}
