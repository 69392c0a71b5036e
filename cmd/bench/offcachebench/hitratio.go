package offcachebench

import (
	"runtime"
	"strconv"

	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/cache"
)

const (
	traceKeys      = 5_000_000
	traceRequests  = 3_000_000
	traceValueSize = 256
	traceLimit     = 64 << 20
	scanEvery      = 600_000
	scanLength     = 300_000

	withScans = "Zipf with scans"
)

func hitRatio(r *measure.Report) {
	r.Note("3,000,000 requests for 5,000,000 keys with Zipf's exponent 1, and values of 256 B that are set on a miss. " +
		"A scan asks for 300,000 new keys after every 600,000 requests. The ratio is over the second half of the requests, scans left out. " +
		"Each peer has a limit of 64 MiB, and offcache then gets 99%% of the RSS that the peer took, garbage left out.")
	var rows [][]string
	traces := []string{"Zipf", withScans}
	results := make([]struct{ theirs, own measure.Values }, len(traces)*len(peers))
	measure.Untimed(len(results), func(i int) {
		trace := traces[i/len(peers)]
		theirs := r.Child("trace", peers[i%len(peers)], strconv.Itoa(traceLimit), trace)
		results[i].theirs, results[i].own = theirs, r.Child("trace", ours, strconv.Itoa(int(theirs["rss"]*0.99)), trace)
	})
	for i, trace := range traces {
		for j, peer := range peers {
			theirs, own := results[i*len(peers)+j].theirs, results[i*len(peers)+j].own
			rows = append(rows, []string{
				trace + ", " + peer, measure.Number(theirs["rss"] / (1 << 20)), measure.Number(theirs["hits"]),
				measure.Number(own["rss"] / (1 << 20)), measure.Number(own["hits"]),
			})
		}
	}
	r.Table([]string{"Trace and peer", "Peer's RSS (MiB)", "Peer's hits (%)", "offcache's RSS (MiB)", "offcache's hits (%)"}, rows)
}

func traceChild(args []string) measure.Values {
	before, maxBytes := entries.SettledRSS(), number(args[1])
	c, b := open(args[0], maxBytes, maxBytes/(traceValueSize+64), traceValueSize), entries.NewBuffers(traceValueSize)
	request := func(id int) bool {
		hit := b.Read(c, id)
		if !hit {
			b.Write(c, id)
		}
		return hit
	}
	var random workload.Rand
	hits, unseen := 0, traceKeys
	for i := range traceRequests {
		if request(cache.Zipf(&random, traceKeys)) && i >= traceRequests/2 {
			hits++
		}
		if args[2] == withScans && i%scanEvery == scanEvery/2 {
			for range scanLength {
				request(unseen)
				unseen++
			}
		}
	}
	defer runtime.KeepAlive(c)
	return measure.Values{"hits": 100 * float64(hits) / (traceRequests / 2), "rss": entries.SettledRSS() - before}
}
