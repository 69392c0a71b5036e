// Package offcachebench measures package offcache.
package offcachebench

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
)

// Suite returns the benchmarks.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "offcache",
		Cases: []measure.Case{
			{Name: "entries", Run: func(r *measure.Report) { manyEntries(r, 1) }},
			{Name: "entries-two-goroutines", Run: func(r *measure.Report) { manyEntries(r, 2) }},
			{Name: "hot-key", Run: hotKey},
			{Name: "collector", Run: collector},
			{Name: "limit", Run: limit},
			{Name: "hit-ratio", Run: hitRatio},
			{Name: "logins", Run: func(r *measure.Report) { logins(r, 0) }},
			{Name: "logins-with-lifetimes", Run: func(r *measure.Report) { logins(r, time.Hour) }},
			{Name: "claims", Run: claims},
		},
		Children: map[string]func([]string) measure.Values{
			"entries": entriesChild, "collector": collectorChild, "limit": limitChild, "trace": traceChild,
			"logins": loginsChild, "restore-logins": restoreLoginsChild, "claims": claimsChild,
		},
	}
}

func number(arg string) int {
	n, err := strconv.Atoi(arg)
	measure.Must(err)
	return n
}

func bestPeer(figures measure.Figures) measure.Figure {
	return figures.Of(slices.MinFunc(peers, func(a, b string) int { return cmp.Compare(figures.Of(a).Best, figures.Of(b).Best) }))
}

func manyEntries(r *measure.Report, goroutines int) {
	r.Note("5,000,000 entries of a 16 B key and a 64 B value under a limit that holds them all, then random reads that copy the value. " +
		"Times are the wall clock over all operations. " + peerVersions)
	series := r.Interleave(append([]string{ours}, peers...), func(side string) measure.Values {
		return r.Child("entries", side, strconv.Itoa(goroutines))
	})
	write, read, many, size := series.Figures("write"), series.Figures("read"), series.Figures("many"), series.Figures("size")
	r.Show("Write", "ns", write)
	r.Show("Read", "ns", read)
	r.Show(batchedTitle, "ns", many)
	r.Show("RSS for each entry, without garbage", "B", size)
	r.Faster("reads", read.Of(ours), bestPeer(read), 1.8)
	r.Faster("`GetMany`", many.Of(ours), bestPeer(many), 4)
	r.Faster("writes", write.Of(ours), bestPeer(write), 1)
	r.Within("memory", size.Of(ours), bestPeer(size), 1)
}

func entriesChild(args []string) measure.Values {
	before, goroutines := entries.SettledRSS(), number(args[1])
	// The hint has slack, so that no shard of bigcache has to double.
	c := open(args[0], 640<<20, entries.Count*105/100, entries.ValueSize)
	v := measure.Values{"write": entries.Fill(c, entries.Count, goroutines), "read": entries.ReadAtRandom(c, goroutines)}
	v["size"] = (entries.SettledRSS() - before) / entries.Count
	v["many"] = readBatches(c, goroutines)
	runtime.KeepAlive(c)
	return v
}

func collector(r *measure.Report) {
	r.Note("Values are 8 B here.")
	entries.Collector(r, "Cache", r.Child("collector"))
}

func collectorChild([]string) measure.Values {
	gibibyte := 1 << 30
	c, b := openOurs(4*gibibyte), entries.NewBuffers(8)
	defer c.Close()
	return entries.CollectorChild(func(id int) { b.Write(c, id) }, func(id int) { b.Read(c, id) })
}
