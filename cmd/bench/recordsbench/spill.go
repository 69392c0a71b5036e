package recordsbench

import (
	"fmt"
	"strconv"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload/sort"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/records"
)

func spilling(r *measure.Report) {
	r.Note("Sort records of ten times `MemoryLimit` on two cores.")
	limits := map[string]int{"limit of 16 MiB": 16, "limit of 64 MiB": 64}
	sides := []string{"limit of 16 MiB", "limit of 64 MiB"}
	series := r.Interleave(sides, func(side string) measure.Values { return r.Child("limited", strconv.Itoa(limits[side])) })
	r.Show([]measure.Column{series.Column("A record (ns)", "time"), series.PeakRSS().Worst("Highest peak RSS (MiB)")})
}

func limitedChild(args []string) measure.Values {
	mib, err := strconv.Atoi(args[0])
	measure.Must(err)
	c := contest{size: 10 * (mib << 20) / sort.MeanSize}
	var digest sort.Digest
	nanos := measure.NanosPerOp(c.size, func(int) {
		stats := c.runSorter(records.Options{MemoryLimit: int64(mib) << 20, Workers: 2}, records.Order{}, &digest)
		if stats.Spilled == 0 || stats.Records != digest.Records || stats.Bytes != digest.Bytes {
			panic(fmt.Errorf("%+v went in and %+v came out", stats, digest))
		}
	})
	return measure.Values{"time": nanos, measure.PeakRSSMiB: measure.MiB(meminfo.Read().PeakRSS)}
}
