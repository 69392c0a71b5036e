// Package offcachebench measures package offcache.
package offcachebench

import (
	"runtime"
	"strconv"

	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
)

// Suite returns the benchmarks.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "offcache",
		Cases: []measure.Case{
			{Name: "logins", Run: logins},
			{Name: "claims", Run: claims},
			{Name: "entries", Run: manyEntries},
			{Name: "hot-key", Run: hotKey},
			{Name: "limit", Run: limit},
			{Name: "hit-ratio", Run: hitRatio},
		},
		Children: map[string]func([]string) measure.Values{
			"entries": entriesChild, "limit": limitChild, "trace": traceChild,
			"logins": loginsChild, "restore-logins": restoreLoginsChild, "claims": claimsChild,
		},
	}
}

func number(arg string) int {
	n, err := strconv.Atoi(arg)
	measure.Must(err)
	return n
}

func manyEntries(r *measure.Report) {
	r.Note("5,000,000 entries of a 16 B key and a 64 B value under a limit that holds them all, then random reads that copy the value, on one goroutine. " +
		"A batch is 256 keys, read by `GetMany` or by a loop. RSS leaves out garbage. " +
		"The peers are fastcache v1.13.2, bigcache v1.2.1 (not its later v3) and freecache v1.2.7.")
	s := r.Interleave([]string{fast, big, free, ours}, func(side string) measure.Values { return r.Child("entries", side) })
	r.Show([]measure.Column{
		s.Column("Write (ns)", "write"), s.Column("Read (ns)", "read"), s.Column(batchedTitle, "many"), s.Column("RSS for each (B)", "size"),
	}, measure.Over(ours, fast), measure.Over(ours, big), measure.Over(ours, free))
}

func entriesChild(args []string) measure.Values {
	before := entries.SettledRSS()
	// The hint has slack, so that no shard of bigcache has to double.
	c := open(args[0], 640<<20, entries.Count*105/100, entries.ValueSize)
	v := measure.Values{"write": entries.Fill(c, entries.Count), "read": entries.ReadAtRandom(c)}
	v["size"] = (entries.SettledRSS() - before) / entries.Count
	v["many"] = readBatches(c)
	runtime.KeepAlive(c)
	return v
}
