package recordsbench

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/sort"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/records"
)

const (
	limitMiB   = 64
	spilledMiB = "spilled"
	appendTime = "appending"
)

func allowedRSS(limitMiB float64) float64 { return limitMiB*11/10 + 16 }

func spilling(r *measure.Report) {
	r.Note("Sort records of ten times `MemoryLimit` on two cores, in a fresh process each time.")
	limits := map[string]int{"limit of 16 MiB": 16, "limit of 64 MiB": limitMiB}
	sides := []string{"limit of 16 MiB", "limit of 64 MiB"}
	series := r.Interleave(sides, func(side string) measure.Values { return r.Child("limited", strconv.Itoa(limits[side])) })
	r.Show("Time", "ns a record", series.Figures("time"))
	peaks := series.Figures(measure.PeakRSSMiB)
	r.Show("Peak RSS", "MiB", peaks)
	for _, side := range sides {
		r.AtMost(side+": highest peak RSS in MiB", peaks.Of(side).Worst, allowedRSS(float64(limits[side])))
	}
}

func limitedChild(args []string) measure.Values {
	mib, err := strconv.Atoi(args[0])
	measure.Must(err)
	c := contest{size: 10 * (mib << 20) / sort.MeanSize, pattern: sort.Random}
	var digest sort.Digest
	nanos := measure.NanosPerOp(c.size, func(int) {
		stats := c.runSorter(records.Options{MemoryLimit: int64(mib) << 20, Workers: 2}, records.Order{}, &digest)
		if stats.Spilled == 0 || stats.Records != digest.Records || stats.Bytes != digest.Bytes {
			panic(fmt.Errorf("%+v went in and %+v came out", stats, digest))
		}
	})
	return measure.Values{"time": nanos, measure.PeakRSSMiB: measure.MiB(meminfo.Read().PeakRSS)}
}

func scaling(r *measure.Report) {
	r.Note("Append, sort and scan random records bytewise on two cores, with the default `MemoryLimit`.")
	perRecord := func(name string, size int) measure.Side {
		side := (&contest{size: size, pattern: sort.Random}).sorter(bytewise, 2)
		return measure.Side{Name: name, Round: func() float64 { return side.Round() * 1e6 / float64(size) }}
	}
	const small, large = "5,000,000 records", "50,000,000 records"
	figures := r.Compare("Time", "ns a record", perRecord(small, sort.FullSize), perRecord(large, 10*sort.FullSize))
	r.Within(large, figures.Of(large), figures.Of(small), 1.5)
}

const billionLimitMiB = 2000

func billion(r *measure.Report) {
	r.Note("Sort 1,000,000,000 random records of 8 B once, with a `MemoryLimit` of %d MiB, and check their order, "+
		"number and sum. This case runs only when it is named, and needs 9 GB of disk.", billionLimitMiB)
	v := r.Child("billion")
	r.Table([]string{"Figure", "Measured"}, [][]string{
		{"Seconds in all", measure.Number(v[measure.Millis] / 1e3)},
		{"Seconds of those appending", measure.Number(v[appendTime])},
		{"MiB spilled", measure.Number(v[spilledMiB])},
	})
	r.AtMost("Peak RSS in MiB", v[measure.PeakRSSMiB], 2048)
}

func billionChild([]string) measure.Values {
	const n = 1_000_000_000
	start := time.Now()
	sorter, err := records.NewSorter(records.Options{MemoryLimit: billionLimitMiB << 20}, records.Order{})
	measure.Must(err)
	defer sorter.Close()
	rng, record := workload.Rand(1), make([]byte, 8)
	var sum, previous uint64
	for range n {
		value := rng.Uint64()
		sum += value
		binary.BigEndian.PutUint64(record, value)
		measure.Must(sorter.Append(record))
	}
	appended, count := time.Since(start), 0
	for record, err := range sorter.Sorted(context.Background()) {
		measure.Must(err)
		value := binary.BigEndian.Uint64(record)
		if value < previous {
			panic(fmt.Errorf("record %d is out of order", count))
		}
		previous, sum, count = value, sum-value, count+1
	}
	if count != n || sum != 0 {
		panic(fmt.Errorf("%d records came out, and their sum is off by %d", count, sum))
	}
	return measure.Values{
		measure.Millis: time.Since(start).Seconds() * 1e3, appendTime: appended.Seconds(),
		spilledMiB: measure.MiB(sorter.Stats().Spilled), measure.PeakRSSMiB: measure.MiB(meminfo.Read().PeakRSS),
	}
}
