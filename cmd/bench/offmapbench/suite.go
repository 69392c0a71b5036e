// Package offmapbench measures package offmap.
package offmapbench

import (
	"encoding/binary"
	"runtime"
	"slices"
	"time"

	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	plain "github.com/memyard/memyard/cmd/internal/workload/entries"
	"github.com/memyard/memyard/cmd/internal/workload/index"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/offmap"
)

const (
	ours      = "offmap"
	huge      = "offmap with HugePages"
	goMap     = "Go map"
	carefulGo = "careful Go"
	floor     = "floor"
	shared    = "offmap.Concurrent"

	batchSize = 256 // keys in each call of GetMany
)

// Suite returns the benchmarks.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "offmap",
		Cases: []measure.Case{
			{Name: "entries", Run: byteEntries},
			{Name: "pauses", Run: pauses},
			{Name: "integers", Run: integers},
			{Name: "index", Run: invertedIndex},
			{Name: "collector", Run: collector},
			{Name: "counters", Run: counters},
			{Name: "hot-key", Run: hotKey},
		},
		Children: map[string]func([]string) measure.Values{
			"entries": entriesChild, "integers": integersChild, "collector": collectorChild, "counters": countersChild,
			"index": measure.WorkloadChild(index.Workload(), workload.Config{Dir: measure.GoSources()}),
		},
	}
}

func compare(r *measure.Report, child string, sides ...string) (insert, read, many, size measure.Figures) {
	r.OnBothToolchains(goMap, carefulGo)
	series := r.Interleave(sides, func(side string) measure.Values { return r.Child(child, side) })
	insert, read, many, size = series.Figures("insert"), series.Figures("read"), series.Figures("many"), series.Figures("size")
	r.Show("Insert", "ns", insert)
	r.Show("Read", "ns", read)
	r.Show("A read among 256, by `GetMany` or by a loop", "ns", many)
	r.Show("RSS for each entry, without garbage", "B", size)
	return insert, read, many, size
}

func byteEntries(r *measure.Report) {
	r.Note("`offmap.Bytes` and `map[string][]byte`, neither presized: 5,000,000 entries of a 16 B key and a 64 B value, then random reads that copy the value. " +
		"Careful Go is a `map[[16]byte]uint32` of places in large blocks of values, which suits these sizes alone. " +
		"`offmap.Concurrent` has the keys and values as arrays, and one goroutine calls it.")
	insert, read, many, size := compare(r, "entries", ours, huge, shared, goMap, carefulGo)
	r.Faster("reads", read.Of(ours), read.Of(goMap), 1.5)
	r.Faster("`GetMany`", many.Of(ours), many.Of(goMap), 3)
	r.Faster("`GetMany` of `Concurrent`", many.Of(shared), many.Of(goMap), 3.5)
	r.Faster("inserts", insert.Of(ours), insert.Of(goMap), 2)
	r.AtMost("bytes of RSS for each entry", size.Of(ours).Worst, 112)
}

func entriesChild(args []string) measure.Values {
	before := entries.SettledRSS()
	var m entries.Store
	switch args[0] {
	case goMap:
		m = plain.GoMap{}
	case carefulGo:
		m = plain.NewCarefulMap()
	case shared:
		m = concurrentStore{offmap.NewConcurrent[entryKey, entryValue](offmap.Options{})}
	default:
		m = offmap.NewBytes(offmap.Options{HugePages: args[0] == huge})
	}
	v := measure.Values{"insert": entries.Fill(m, entries.Count, 1), "read": entries.ReadAtRandom(m, 1), "many": readEntryBatches(m)}
	v["size"] = (entries.SettledRSS() - before) / entries.Count
	runtime.KeepAlive(m)
	return v
}

func pauses(r *measure.Report) {
	r.Note("The longest of the 5,000,000 inserts into `offmap.Bytes`, with whatever the OS did meanwhile. " +
		"The last side shows the machine's share: it has no map, and writes as many bytes to fresh memory over about as long.")
	var took time.Duration
	inserts := func(name string) measure.Side {
		return measure.Side{Name: name, Round: func() (longest float64) {
			m, b := offmap.NewBytes(offmap.Options{HugePages: name == huge}), entries.NewBuffers(entries.ValueSize)
			defer m.Close()
			longest, took = longestStep(func(id int) { b.Write(m, id) })
			return longest
		}}
	}
	longest := r.Compare("Longest insert", "µs", inserts(huge), inserts(ours), measure.Side{Name: "no map", Round: func() float64 {
		const entrySize = 103
		memory, err := vmem.Reserve(entries.Count*entrySize, 0)
		measure.Must(err)
		defer vmem.Release(memory)
		measure.Must(vmem.Commit(memory))
		start := time.Now()
		longest, _ := longestStep(func(id int) {
			for memory[id*entrySize] = 1; time.Since(start) < took/entries.Count*time.Duration(id); {
				memory[id*entrySize]++
			}
		})
		return longest
	}})
	r.AtMost("longest insert in ms", longest.Of(ours).Best/1000, 1)
}

// longestStep runs a step for each entry, and returns the longest in microseconds.
func longestStep(step func(id int)) (micros float64, total time.Duration) {
	var most time.Duration
	start := time.Now()
	for id := range entries.Count {
		step(id)
		now := time.Since(start)
		total, most = now, max(most, now-total)
	}
	return float64(most.Microseconds()), total
}

func integers(r *measure.Report) {
	r.Note("`offmap.Map[uint64, uint64]` and `map[uint64]uint64`, neither presized: 5,000,000 entries, then random reads. " +
		"The floor has no map: it reads the value from its known place in an array of the pairs, on huge pages.")
	_, read, many, size := compare(r, "integers", ours, goMap, floor)
	r.Faster("reads", read.Of(ours), read.Of(goMap), 1.8)
	r.Faster("`GetMany`", many.Of(ours), many.Of(goMap), 3)
	r.AtMost("bytes of RSS for each entry", size.Of(ours).Worst, 30)
}

func integerKey(id int) uint64 { return uint64(id) * 0x9e3779b97f4a7c15 }

func integersChild(args []string) measure.Values {
	if args[0] == floor {
		return integersFloor()
	}
	before := entries.SettledRSS()
	builtIn, m := map[uint64]uint64{}, offmap.New[uint64, uint64](offmap.Options{})
	isGo := args[0] == goMap
	v := measure.Values{"insert": measure.NanosPerOp(entries.Count, func(count int) {
		for id := range count {
			if isGo {
				builtIn[integerKey(id)] = uint64(id)
			} else {
				measure.Must(m.Set(integerKey(id), uint64(id)))
			}
		}
	})}
	v["size"] = (entries.SettledRSS() - before) / entries.Count
	v["read"] = measure.NanosPerOp(3_000_000, func(reads int) {
		var random workload.Rand
		for range reads {
			id := random.Below(entries.Count)
			var got uint64
			if isGo {
				got = builtIn[integerKey(id)]
			} else {
				got, _ = m.Get(integerKey(id))
			}
			if got != uint64(id) {
				panic("wrong value")
			}
		}
	})
	v["many"] = readIntegerBatches(isGo, builtIn, m)
	return v
}

func integersFloor() measure.Values {
	const pairSize = 16
	memory, err := vmem.Reserve(entries.Count*pairSize, vmem.HugePageSize)
	measure.Must(err)
	defer vmem.Release(memory)
	measure.Must(vmem.Commit(memory))
	vmem.UseHugePages(memory)
	valueOf := func(id int) uint64 { return binary.LittleEndian.Uint64(memory[id*pairSize:]) }
	v := measure.Values{"size": pairSize, "insert": measure.NanosPerOp(entries.Count, func(count int) {
		for id := range count {
			binary.LittleEndian.PutUint64(memory[id*pairSize:], uint64(id))
		}
	})}
	v["many"] = readBatches(func(ids *[batchSize]int) (sum uint64) {
		for _, id := range ids {
			sum += valueOf(id)
		}
		return sum
	})
	v["read"] = v["many"]
	return v
}

func invertedIndex(r *measure.Report) {
	r.Note("The `index` workload of `memyard compare`, on the source tree of the Go installation. The time includes reading the files and finding their words. " +
		"It has no target, since both sides wait for the same cache misses.")
	r.OnBothToolchains("go")
	series := r.Workload(index.Workload())
	times := series.Figures(measure.Millis)
	r.Show("Time", "ms", times)
	r.Show("Peak RSS", "MiB", series.Figures(measure.PeakRSSMiB))
}

func collector(r *measure.Report) {
	r.Note("Values are 8 B here, and the maps have `HugePages` set.")
	for _, kind := range []string{"Bytes", "Map"} {
		entries.Collector(r, kind, r.Child("collector", kind))
	}
}

func collectorChild(args []string) measure.Values {
	if slices.Contains(args, "Map") {
		m := offmap.New[int, int](offmap.Options{HugePages: true})
		defer m.Close()
		return entries.CollectorChild(func(id int) { measure.Must(m.Set(id, id)) }, func(id int) { m.Get(id) })
	}
	m, b := offmap.NewBytes(offmap.Options{HugePages: true}), entries.NewBuffers(8)
	defer m.Close()
	return entries.CollectorChild(func(id int) { b.Write(m, id) }, func(id int) { b.Read(m, id) })
}
