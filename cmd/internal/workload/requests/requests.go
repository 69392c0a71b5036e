// Package requests is a service with a large live heap and much short-lived
// garbage: each request parses 20 log lines into structs and writes a summary.
package requests

import (
	"errors"
	"hash/crc32"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/cmd/internal/workload"
)

// Names of the variants and of the figures.
const (
	GoHeap       = "go"
	Arena        = "memyard"
	CarefulArena = "memyard-careful"

	Throughput = "throughput"
	P50        = "p50 latency"
	P90        = "p90 latency"
	P99        = "p99 latency"
	P999       = "p99.9 latency"
	Max        = "max latency"
)

// Workers is the number of goroutines that make requests.
const Workers = 100

// A Size is how much work a run does.
type Size struct{ Requests, LiveObjects int }

// FullSize returns the defined size.
func FullSize() Size { return Size{Requests: 1_000_000, LiveObjects: 5_000_000} }

// A Handler writes the summary of one request. Many goroutines call it.
type Handler func(body []byte, out io.Writer) error

// An ArenaHandler is a Handler that is lent an arena.
type ArenaHandler func(a *arena.Arena, body []byte, out io.Writer) error

// Workload returns the job.
func Workload() workload.Workload {
	return withSizes(Size{Requests: 500_000, LiveObjects: 2_500_000}, FullSize())
}

func withSizes(quick, full Size) workload.Workload {
	variant := func(name, packages string, h Handler) workload.Variant {
		return workload.Variant{Name: name, Packages: packages, Run: func(r *workload.Run) error {
			if r.Full {
				return Drive(r, full, h)
			}
			return Drive(r, quick, h)
		}}
	}
	return workload.Workload{
		Name:    "requests",
		Summary: "parse log lines on 100 workers beside a large live heap, with an arena for each request",
		Variants: []workload.Variant{
			variant(GoHeap, "", OnGoHeap), variant(workload.CarefulGo, "", CarefulOnGoHeap),
			variant(Arena, "arena", InPooledArenas(InArena)), variant(CarefulArena, "arena", InPooledArenas(CarefulInArena)),
		},
	}
}

// OnGoHeap is the Handler that leaves everything to the collector.
func OnGoHeap(body []byte, out io.Writer) error {
	var f Fields
	entries := make([]Entry, Lines)
	for i := range entries {
		body = f.Cut(body)
		e := &entries[i]
		e.Time, e.Level, e.Host = string(f.Time), string(f.Level), string(f.Host)
		e.Path, e.Message = string(f.Path), string(f.Message)
		e.Tags = make([]string, TagsInLine)
		for j := range f.Tags {
			e.Tags[j] = string(f.Tags[j])
		}
	}
	_, err := out.Write(AppendSummary(make([]byte, 0, SummaryRoom), entries))
	return err
}

// InPooledArenas returns the Handler that takes an arena for each request.
func InPooledArenas(handle ArenaHandler) Handler {
	var pool arena.Pool
	return func(body []byte, out io.Writer) error {
		a := pool.Get()
		defer pool.Put(a)
		return handle(a, body, out)
	}
}

// InArena is OnGoHeap with every allocation made in a.
func InArena(a *arena.Arena, body []byte, out io.Writer) error {
	var f Fields
	entries := arena.MakeSlice[Entry](a, Lines, Lines)
	for i := range entries {
		body = f.Cut(body)
		e := &entries[i]
		e.Time, e.Level, e.Host = a.CloneToString(f.Time), a.CloneToString(f.Level), a.CloneToString(f.Host)
		e.Path, e.Message = a.CloneToString(f.Path), a.CloneToString(f.Message)
		e.Tags = arena.MakeSlice[string](a, TagsInLine, TagsInLine)
		for j := range f.Tags {
			e.Tags[j] = a.CloneToString(f.Tags[j])
		}
	}
	_, err := out.Write(AppendSummary(arena.MakeSlice[byte](a, 0, SummaryRoom), entries))
	return err
}

// Drive makes the requests and records their throughput, their latencies and a
// checksum of the summaries. Each worker starts a request as soon as its last has
// ended, so a latency includes any wait for a processor in between.
func Drive(r *workload.Run, size Size, handle Handler) error {
	r.Pause()
	live := makeLiveObjects(size.LiveObjects)
	l := &load{handle: handle, bodies: makeBodies(), latencies: make([]time.Duration, size.Requests)}
	runtime.GC()

	r.Resume()
	start := time.Now()
	err := l.run(r)
	elapsed := time.Since(start)
	r.Finish()
	runtime.KeepAlive(live)

	r.Result("checksum", int64(l.checksum.Load()))
	r.Figure(Throughput, float64(size.Requests)/elapsed.Seconds(), "requests/s")
	slices.Sort(l.latencies)
	micros := func(perMille int) float64 {
		return float64(l.latencies[(size.Requests-1)*perMille/1000]) / float64(time.Microsecond)
	}
	r.Figure(P50, micros(500), "µs")
	r.Figure(P90, micros(900), "µs")
	r.Figure(P99, micros(990), "µs")
	r.Figure(P999, micros(999), "µs")
	r.Figure(Max, micros(1000), "µs")
	return err
}

type liveObject struct {
	next    *liveObject
	payload [3]int64
}

// makeLiveObjects links its objects in chains of eight.
func makeLiveObjects(count int) []*liveObject {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // there is no garbage, so collecting would only prolong the set-up
	chains := make([]*liveObject, (count+7)/8)
	for i := range count {
		chains[i/8] = &liveObject{next: chains[i/8], payload: [3]int64{int64(i)}}
	}
	return chains
}

type load struct {
	handle    Handler
	bodies    [][]byte
	latencies []time.Duration // one for each request
	claimed   atomic.Int64
	checksum  atomic.Uint32
}

func (l *load) run(r *workload.Run) error {
	var wg sync.WaitGroup
	errs := make([]error, Workers)
	for i := range errs {
		wg.Go(func() { errs[i] = l.work() })
	}
	done := make(chan struct{})
	go func() {
		wg.Wait()
		close(done)
	}()
	for ticks := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-done:
			return errors.Join(errs...)
		case <-ticks:
			r.Progress(min(int(l.claimed.Load()), len(l.latencies)), len(l.latencies))
		}
	}
}

func (l *load) work() error {
	const batch = 64 // so that workers seldom meet at the counter
	var sum checksum
	defer func() { l.checksum.Add(sum.value) }()
	for epoch := time.Now(); ; {
		first := int(l.claimed.Add(batch)) - batch
		if first >= len(l.latencies) {
			return nil
		}
		began := time.Since(epoch)
		for i := first; i < min(first+batch, len(l.latencies)); i++ {
			if err := l.handle(l.bodies[i%len(l.bodies)], &sum); err != nil {
				return err
			}
			ended := time.Since(epoch)
			l.latencies[i], began = ended-began, ended
		}
	}
}

// A checksum adds up those of the summaries, each of which comes in one Write.
type checksum struct {
	value uint32
	_     [124]byte // workers do not share a cache line
}

func (c *checksum) Write(summary []byte) (int, error) {
	c.value += crc32.ChecksumIEEE(summary)
	return len(summary), nil
}
