package arenabench

import (
	"io"
	"strconv"
	"sync"

	"github.com/valyala/bytebufferpool"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/requests"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	carefulArena = "arena.Pool, careful"
	pooledViews  = "sync.Pool with unsafe strings"

	pooled    = "sync.Pool with bytebufferpool"
	notReused = "httpmem.New"
	reused    = "httpmem.NewWithUnsafeReuse"

	direct  = "direct"
	viaHTTP = "http"

	checksum = "result: checksum"
)

func directRequests(r *measure.Report) {
	size := requests.FullSize()
	r.Note("%d requests that each parse 20 log lines, on %d workers beside %d live objects, called directly. "+
		"The workers outnumber the cores and never rest, so the maximum latency is mostly a wait for the scheduler. "+
		"Plain Go and `%s` copy each field. The careful sides copy the body once, and keep its substrings in structs on the stack. "+
		"The `sync.Pool` side is an arena made by hand for this one job.",
		size.Requests, requests.Workers, size.LiveObjects, arenaPool)
	r.Show(compareRequests(r, direct, size.Requests, plainGo, carefulGo, pooledViews, arenaPool, carefulArena),
		measure.Over(arenaPool, plainGo), measure.Over(arenaPool, pooledViews), measure.Over(carefulArena, carefulGo))
}

func httpRequests(r *measure.Report) {
	const count = 50_000
	r.Note("The same with %d requests through `net/http` on loopback. `%s` is the safe default, which reuses no memory. Both `httpmem` sides copy each field. "+
		"Clients and server share the process, and all that `net/http` allocates is on the Go heap. "+
		"Careful Go reads the body into a pooled buffer and copies it to a string. The `sync.Pool` side reuses its structs and buffers, and copies each field.",
		count, notReused)
	r.Show(compareRequests(r, viaHTTP, count, plainGo, carefulGo, pooled, notReused, reused),
		measure.Over(notReused, plainGo), measure.Over(reused, plainGo), measure.Over(reused, pooled))
}

func compareRequests(r *measure.Report, transport string, count int, sides ...string) []measure.Column {
	r.OnBothToolchains(plainGo, carefulGo)
	var agreed float64
	s := r.Interleave(sides, func(side string) measure.Values {
		values := r.Child("requests", transport, side, strconv.Itoa(count))
		expect(agreed == 0 || agreed == values[checksum])
		agreed = values[checksum]
		return values
	})
	return []measure.Column{
		s.Time(), s.Column("p50 (µs)", requests.P50), s.Column("p90 (µs)", requests.P90), s.Column("p99 (µs)", requests.P99),
		s.Column("p99.9 (µs)", requests.P999), s.Column("Maximum (µs)", requests.Max), s.Collections(), s.PeakRSS(),
	}
}

func requestsChild(args []string) measure.Values {
	transport, side, size := args[0], args[1], requests.FullSize()
	var err error
	size.Requests, err = strconv.Atoi(args[2])
	measure.Must(err)

	handler := requests.OnGoHeap
	switch side {
	case arenaPool:
		handler = requests.InPooledArenas(requests.InArena)
	case carefulGo:
		handler = requests.CarefulOnGoHeap
	case carefulArena:
		handler = requests.InPooledArenas(requests.CarefulInArena)
	case pooledViews:
		handler = withPoolsAndViews
	}
	if transport == viaHTTP {
		var stop func()
		handler, stop = overLoopback(httpHandler(side))
		defer stop()
	}
	job := workload.Workload{Name: "requests", Variants: []workload.Variant{
		{Name: side, Run: func(r *workload.Run) error { return requests.Drive(r, size, handler) }},
	}}
	return measure.WorkloadChild(job, workload.Config{})([]string{side})
}

type parsed struct {
	entries [requests.Lines]requests.Entry
	tags    [requests.Lines][requests.TagsInLine]string
}

var parsedPool = sync.Pool{New: func() any { return new(parsed) }}

// withPools reuses the structs and the output. Its strings are on the Go heap.
func withPools(body []byte, out io.Writer) error {
	p, _ := parsedPool.Get().(*parsed)
	defer parsedPool.Put(p)
	var f requests.Fields
	for i := range p.entries {
		body = f.Cut(body)
		e := &p.entries[i]
		e.Time, e.Level, e.Host = string(f.Time), string(f.Level), string(f.Host)
		e.Path, e.Message, e.Tags = string(f.Path), string(f.Message), p.tags[i][:]
		for j := range f.Tags {
			e.Tags[j] = string(f.Tags[j])
		}
	}
	return p.summarize(out)
}

var textPool bytebufferpool.Pool

// withPoolsAndViews is an arena made by hand for this one job.
func withPoolsAndViews(body []byte, out io.Writer) error {
	p, _ := parsedPool.Get().(*parsed)
	defer parsedPool.Put(p)
	buffer := textPool.Get()
	defer textPool.Put(buffer)
	text := buffer.B
	view := func(b []byte) string {
		text = append(text, b...)
		return xunsafe.String(text[len(text)-len(b):])
	}
	var f requests.Fields
	for i := range p.entries {
		body = f.Cut(body)
		e := &p.entries[i]
		e.Time, e.Level, e.Host = view(f.Time), view(f.Level), view(f.Host)
		e.Path, e.Message, e.Tags = view(f.Path), view(f.Message), p.tags[i][:]
		for j := range f.Tags {
			e.Tags[j] = view(f.Tags[j])
		}
	}
	buffer.B = text
	return p.summarize(out)
}

func (p *parsed) summarize(out io.Writer) error {
	buffer := bytebufferpool.Get()
	defer bytebufferpool.Put(buffer)
	buffer.B = requests.AppendSummary(buffer.B, p.entries[:])
	_, err := out.Write(buffer.B)
	return err
}
