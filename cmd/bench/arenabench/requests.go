package arenabench

import (
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"

	"github.com/valyala/bytebufferpool"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/requests"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	goHeap       = "Go heap"
	inArena      = "arena"
	carefulGo    = "careful Go"
	carefulArena = "arena, careful"
	notReused    = "arena, with httpmem's default of no reuse"
	pooled       = "sync.Pool with bytebufferpool"
	pooledViews  = "the same, with unsafe strings in a pooled buffer"
	sameRSS      = "Go heap, GOGC tuned to the arena's RSS"
	moreRSS      = "Go heap, GOGC=400"

	direct  = "direct"
	viaHTTP = "http"

	checksum = "result: checksum"
)

func directRequests(r *measure.Report) {
	size := requests.FullSize()
	r.Note("%d requests on %d workers beside %d live objects, called directly, each run in a fresh process. "+
		"The workers outnumber the cores and never rest, so the maximum latency is mostly a wait for the scheduler. "+
		"`%s` and `%s` copy each field. `%s` and `%s` copy the body once, and keep its substrings in structs on the stack.",
		size.Requests, requests.Workers, size.LiveObjects, goHeap, inArena, carefulGo, carefulArena)
	r.OnBothToolchains(goHeap, carefulGo)
	series := compareRequests(r, direct, size.Requests, goHeap, carefulGo, inArena, carefulArena)
	times, p99 := series.Figures(measure.Millis), series.Figures(requests.P99)
	r.AtLeast("arena: throughput over that of the Go heap", times.Of(goHeap).Best/times.Of(inArena).Best, 2)
	r.AtMost("arena: p99 over that of the Go heap", p99.Of(inArena).Best/p99.Of(goHeap).Best, 0.5)
	r.Faster(inArena, times.Of(inArena), times.Of(carefulGo), 1.5)
	r.Faster(carefulArena, times.Of(carefulArena), times.Of(carefulGo), 1.5)
}

func requestsBesideAlternatives(r *measure.Report) {
	const count = 300_000
	r.Note("The same with %d requests, beside what else a Go programmer might try.", count)
	compareRequests(r, direct, count, goHeap, inArena, pooled, pooledViews, sameRSS, moreRSS)
}

func httpRequests(r *measure.Report) {
	const count = 50_000
	r.Note("The same with %d requests through `net/http` on loopback, the arena coming from `httpmem`, with reuse unless its side says otherwise. "+
		"Clients and server share the process, and all that `net/http` allocates is on the Go heap. "+
		"Careful Go reads the body into a pooled buffer and copies it to a string; the careful arena side copies it likewise.", count)
	r.OnBothToolchains(goHeap, carefulGo)
	compareRequests(r, viaHTTP, count, goHeap, carefulGo, inArena, carefulArena, notReused, pooled, sameRSS)
}

func compareRequests(r *measure.Report, transport string, count int, sides ...string) measure.Series {
	run := func(side string, gogc int) measure.Values {
		return r.Child("requests", transport, side, strconv.Itoa(count), strconv.Itoa(gogc))
	}
	gogc := map[string]int{moreRSS: 400}
	if slices.Contains(sides, sameRSS) && r.Sides.MatchString(sameRSS) {
		// Go's peak is close to the live heap times 1 + GOGC/100.
		usual, ours := run(goHeap, 100)[measure.PeakRSSMiB], run(inArena, 100)[measure.PeakRSSMiB]
		gogc[sameRSS] = max(int(200*ours/usual)-100, 5)
		r.Note("The tuned GOGC is %d. It is never set below 5, even if the RSS then stays above the arena's.", gogc[sameRSS])
	}
	var agreed float64
	series := r.Interleave(sides, func(side string) measure.Values {
		percent, isTuned := gogc[side]
		if !isTuned {
			percent = 100
		}
		values := run(side, percent)
		expect(agreed == 0 || agreed == values[checksum])
		agreed = values[checksum]
		return values
	})

	times := series.Figures(measure.Millis)
	r.Show("Time", "ms", times)
	if slices.Contains(sides, carefulGo) {
		gains := func(ours string) []string {
			gain := func(peer string) string { return measure.Number(times.Of(peer).Best / times.Of(ours).Best) }
			return []string{ours, gain(goHeap), gain(carefulGo)}
		}
		r.Table([]string{"Throughput over that of", goHeap, carefulGo}, [][]string{gains(inArena), gains(carefulArena)})
	}
	columns := []string{requests.P50, requests.P90, requests.P99, requests.P999, requests.Max, measure.GCCycles, measure.PeakRSSMiB}
	var rows [][]string
	for _, t := range times {
		row := []string{t.Name, measure.Number(float64(count) / t.Best * 1e3)}
		for _, column := range columns {
			f := series.Figures(column).Of(t.Name)
			row = append(row, fmt.Sprintf("%s (%s)", measure.Number(f.Best), measure.Number(f.Median)))
		}
		rows = append(rows, row)
	}
	r.Table([]string{"Best (median)", "Requests/s", "p50 (µs)", "p90 (µs)", "p99 (µs)", "p99.9 (µs)", "Maximum (µs)", "Collections", "Peak RSS (MiB)"}, rows)
	return series
}

func requestsChild(args []string) measure.Values {
	transport, side, size := args[0], args[1], requests.FullSize()
	var gogc int
	_, err := fmt.Sscan(args[2]+" "+args[3], &size.Requests, &gogc)
	measure.Must(err)
	debug.SetGCPercent(gogc)

	handler := requests.OnGoHeap
	switch side {
	case inArena:
		handler = requests.InPooledArenas(requests.InArena)
	case carefulGo:
		handler = requests.CarefulOnGoHeap
	case carefulArena:
		handler = requests.InPooledArenas(requests.CarefulInArena)
	case pooled:
		handler = withPools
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
