package offcachebench

import (
	"fmt"
	"math"
	"strconv"

	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

// A phase writes values of least to most bytes, spread evenly over the powers of two.
type phase struct{ least, most int }

var patterns = []struct {
	name   string
	phases []phase
}{
	{"1 KiB", []phase{{1024, 1024}}},
	{"8 B", []phase{{8, 8}}},
	{"8 B to 8 MiB", []phase{{8, 8 << 20}}},
	{"drifting", []phase{{8, 64}, {100_000, 1 << 20}, {200, 300}, {1500, 5000}, {8, 2000}}},
}

func limit(r *measure.Report) {
	r.Note("Each phase of a pattern writes one and a half times the limit under new keys, and reads every eighth entry back.")
	var rows [][]string
	for _, mebibytes := range []int{64, 256} {
		results := make([]measure.Values, len(patterns))
		measure.Untimed(len(patterns), func(i int) { results[i] = r.Child("limit", strconv.Itoa(mebibytes<<20), strconv.Itoa(i)) })
		for i, p := range patterns {
			v := results[i]
			rows = append(rows, []string{fmt.Sprintf("%s, in %d MiB", p.name, mebibytes), measure.Number(v["peak"]), measure.Number(v["payload"])})
		}
	}
	r.Table([]string{"Values", "Peak RSS growth ÷ MaxBytes", "Keys and values at the end (% of MaxBytes)"}, rows)
}

func limitChild(args []string) measure.Values {
	maxBytes, b := number(args[0]), entries.NewBuffers(8<<20)
	buffer := b.Value
	for i := range buffer {
		buffer[i] = 1 // resident before the baseline is read
	}
	before := entries.SettledRSS()
	c := openOurs(maxBytes)
	defer c.Close()
	var random workload.Rand
	id := 0
	for _, p := range patterns[number(args[1])].phases {
		for written := 0; written < maxBytes*3/2; id++ {
			b.Value = buffer[:int(float64(p.least)*math.Pow(float64(p.most)/float64(p.least), float64(random.Below(1000))/1000))]
			if b.Write(c, id); id%8 == 0 {
				b.Read(c, id)
			}
			written += len(b.Key) + len(b.Value)
		}
	}
	return measure.Values{
		"peak":    (float64(meminfo.Read().PeakRSS) - before) / float64(maxBytes),
		"payload": 100 * float64(c.Stats().Live) / float64(maxBytes),
	}
}
