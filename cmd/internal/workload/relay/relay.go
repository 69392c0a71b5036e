// Package relay is the workload of a media server: each packet of a stream goes
// to many viewers over loopback connections, behind a header of their own.
//
// A run is a number of rounds, each of some packets and one large frame. One
// viewer never reads, and is dropped when its stream's budget is spent. In the
// second half of the rounds, viewers leave and new ones join.
package relay

import (
	"errors"
	"net"
	"runtime"
	"sync"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

const (
	packetSize      = 1200
	frameSize       = 200_000
	headerSize      = 12
	packetsPerTick  = 8
	packetsPerRound = 128 // the first of which is the frame

	// StreamBudget is the most bytes that one stream may hold.
	StreamBudget = 1 << 20
)

// SharedHeap names the variant whose streams share one heap.
const SharedHeap = "memyard-shared"

// Names of the workload's own figures.
const (
	Allocations = "Go allocations per packet per viewer"
	RSSChange   = "RSS change as viewers come and go"
	MostHeld    = "most held by the stalled viewer's stream"
)

// An audience is the size of a run.
type audience struct{ streams, viewersPerStream int }

// Workload returns the relay workload.
func Workload() workload.Workload { return audience{streams: 50, viewersPerStream: 20}.workload() }

func (a audience) workload() workload.Workload {
	variant := func(name, packages string, newStore func() store) workload.Variant {
		return workload.Variant{Name: name, Packages: packages, Run: func(r *workload.Run) error { return a.run(r, newStore) }}
	}
	return workload.Workload{
		Name:    "relay",
		Summary: "send 50 media streams to 20 viewers each over loopback; one viewer stalls",
		Variants: []workload.Variant{
			variant("go", "", newMadeStore),
			variant("sync.Pool", "", newPooledStore),
			variant("memyard", "bytechain, bytepool", newOwnPoolStore),
			variant(SharedHeap, "bytechain, malloc", newSharedHeapStore),
		},
	}
}

func (a audience) run(r *workload.Run, newStore func() store) (err error) {
	r.Pause()
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()

	footage := makeFootage()
	streams := make([]*stream, 0, a.streams)
	defer func() {
		for _, s := range streams {
			err = errors.Join(err, s.close())
		}
	}()
	for id := range a.streams {
		s := &stream{store: newStore(), footage: footage, random: workload.Rand(id)}
		streams = append(streams, s)
		for seat := range a.viewersPerStream {
			if err := s.join(listener, id == 0 && seat == 0); err != nil {
				return err
			}
		}
	}

	r.Resume()
	if err := a.play(r, listener, streams); err != nil {
		return err
	}
	r.Finish()

	var total tally
	for _, s := range streams {
		total.add(s.tally)
	}
	r.Result("bytes received", total.bytes)
	r.Result("checksum", int64(total.checksum))
	r.Result("viewers dropped", total.dropped)
	r.Figure(MostHeld, float64(streams[0].mostHeld)/(1<<10), "KiB")
	return nil
}

// play runs the rounds. The first warms up, and those before the middle are the
// steady state in which allocations are counted.
func (a audience) play(r *workload.Run, listener *net.TCPListener, streams []*stream) error {
	rounds := r.Size(6, 16)
	var warm, steady runtime.MemStats
	var steadyRSS int64
	for round := range rounds {
		switch round {
		case 1:
			runtime.ReadMemStats(&warm)
		case rounds / 2:
			runtime.ReadMemStats(&steady)
			steadyRSS = meminfo.Read().RSS
		}
		if round >= rounds/2 {
			for _, s := range streams {
				if err := s.replaceViewers(listener, a.viewersPerStream/4); err != nil {
					return err
				}
			}
		}
		if err := playRound(streams); err != nil {
			return err
		}
		r.Progress(round+1, rounds)
	}
	deliveries := (rounds/2 - 1) * packetsPerRound * a.streams * a.viewersPerStream
	r.Figure(Allocations, float64(steady.Mallocs-warm.Mallocs)/float64(deliveries)*1000, "in 1000")
	r.Change(RSSChange, float64(meminfo.Read().RSS-steadyRSS)/(1<<20), "MiB")
	return nil
}

func playRound(streams []*stream) error {
	errs := make([]error, len(streams))
	var playing sync.WaitGroup
	for i, s := range streams {
		playing.Go(func() { errs[i] = s.playRound() })
	}
	playing.Wait()
	return errors.Join(errs...)
}

// makeFootage returns the random bytes that packets are read from.
func makeFootage() []byte {
	footage := make([]byte, 4*frameSize)
	var random workload.Rand
	for i := range footage {
		footage[i] = byte(random.Uint64())
	}
	return footage
}
