package bytepoolbench

import (
	"sync"

	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/compat/gomem"
)

const (
	streamOps   = 500_000
	liveBuffers = 1024

	packetRoom = 1600
	headerSize = 12
)

// A window is the live buffers of a stream, whose oldest is replaced at each step.
type window struct {
	buffers [liveBuffers][]byte
	steps   uint
	sizes   *[1 << 16]uint16
}

// sizes are drawn beforehand, since the yardstick draws none.
var sizes = sync.OnceValue(func() *[1 << 16]uint16 {
	var all [1 << 16]uint16
	var random workload.Rand
	for i := range all {
		all[i] = uint16(random.Between(64, 1500))
	}
	return &all
})

func newWindow() *window { return &window{sizes: sizes()} }

// next returns the oldest buffer and the size of the one to replace it.
func (w *window) next() (oldest *[]byte, size int) {
	w.steps++
	return &w.buffers[w.steps%liveBuffers], int(w.sizes[uint16(w.steps)])
}

func stream(r *measure.Report) {
	r.Rounds *= 4
	r.Note("%d live buffers of 64 to 1500 B, freed oldest first. One byte of each is written. Only `make` zeroes. The `sync.Pool` is a bare one of `*[64]byte`, which gives no buffers of these sizes.", liveBuffers)
	unshared, shared, closeBoth := bothPools()
	defer closeBoth()
	made := newWindow()
	each := r.Compare("Allocate and free (ns)",
		measure.PoolPairSide(streamOps),
		poolStream(single, unshared), poolStream(locked, shared),
		gomemStream(gomemSmall, 1<<10), gomemStream(gomemLarge, 4<<20),
		measure.PerOp(goMake, streamOps/10, func(ops int) {
			for range ops {
				b, size := made.next()
				*b = make([]byte, size)
				(*b)[0] = 1
			}
		}))
	r.Show([]measure.Column{each}, measure.Over(locked, goMake), measure.Over(locked, measure.PoolPair))
}

func poolStream(name string, p *bytepool.Pool) measure.Side {
	w := newWindow()
	return warmed(name, streamOps, func(ops int) {
		for range ops {
			b, size := w.next()
			p.Free(*b)
			*b = p.AllocUninit(size)
			(*b)[0] = 1
		}
	})
}

func gomemStream(name string, firstSlab int) measure.Side {
	w, a := newWindow(), gomem.NewScalableMemoryAllocator(firstSlab)
	return warmed(name, streamOps, func(ops int) {
		for range ops {
			b, size := w.next()
			check(a.Free(*b) || *b == nil)
			*b = a.Malloc(size)
			(*b)[0] = 1
		}
	})
}

func packets(r *measure.Report) {
	r.Rounds *= 4
	r.Note("%d B are allocated and 64 to 1500 B kept. The tail and a header of %d B are freed at once, "+
		"and the %d live bodies oldest first.", packetRoom, headerSize, liveBuffers)
	unshared, shared, closeBoth := bothPools()
	defer closeBoth()
	each := r.Compare("A packet (ns)",
		measure.PoolPairSide(streamOps),
		poolPackets(single, unshared), poolPackets(locked, shared),
		gomemPackets(gomemSmall, 1<<10), gomemPackets(gomemLarge, 4<<20))
	r.Show([]measure.Column{each}, measure.Over(locked, measure.PoolPair))
}

func poolPackets(name string, p *bytepool.Pool) measure.Side {
	w := newWindow()
	return warmed(name, streamOps/4, func(ops int) {
		for range ops {
			body, size := w.next()
			p.Free(*body)
			packet := p.Keep(p.AllocUninit(packetRoom), size)
			packet[headerSize] = 1
			p.FreePart(packet[:headerSize])
			*body = packet[headerSize:]
		}
	})
}

func gomemPackets(name string, firstSlab int) measure.Side {
	w, a := newWindow(), gomem.NewScalableMemoryAllocator(firstSlab)
	return warmed(name, streamOps/4, func(ops int) {
		for range ops {
			body, size := w.next()
			check(a.Free(*body) || *body == nil)
			packet := a.Malloc(packetRoom)
			a.FreeRest(&packet, size)
			packet[headerSize] = 1
			check(a.Free(packet[:headerSize]))
			*body = packet[headerSize:]
		}
	})
}
