// Package offmapbench measures package offmap.
package offmapbench

import (
	"runtime"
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
	byteMap    = "offmap.Bytes"
	integerMap = "offmap.Map"
	shared     = "offmap.Concurrent"
	goMap      = "Go map"
	carefulGo  = "careful Go"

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
			{Name: "counters", Run: counters},
			{Name: "hot-key", Run: hotKey},
		},
		Children: map[string]func([]string) measure.Values{
			"entries": entriesChild, "integers": integersChild, "counters": countersChild,
			"index": measure.WorkloadChild(index.Workload(), workload.Config{Dir: measure.GoSources()}),
		},
	}
}

func compare(r *measure.Report, child string, sides ...string) []measure.Column {
	r.OnBothToolchains(goMap, carefulGo)
	s := r.Interleave(sides, func(side string) measure.Values { return r.Child(child, side) })
	return []measure.Column{
		s.Column("Insert (ns)", "insert"), s.Column("Read (ns)", "read"), s.Column("Read in a batch (ns)", "many"),
		s.Column("RSS for each (B)", "size"), s.Column("A collection (ms)", "collection"),
	}
}

func byteEntries(r *measure.Report) {
	r.Note("5,000,000 entries of a 16 B key and a 64 B value, with no presizing, then random reads that copy the value. " +
		"A batch is 256 keys, read by `GetMany` or by a loop. RSS leaves out garbage. The Go map is a `map[string][]byte`. " +
		"Careful Go is a `map[[16]byte]uint32` of places in large blocks of values, which suits these sizes alone. " +
		"`offmap.Concurrent` has the keys and values as arrays, and one goroutine calls it.")
	r.Show(compare(r, "entries", goMap, carefulGo, byteMap, shared),
		measure.Over(byteMap, goMap), measure.Over(byteMap, carefulGo), measure.Over(shared, goMap))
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
		m = offmap.NewBytes(offmap.Options{})
	}
	v := measure.Values{"insert": entries.Fill(m, entries.Count), "read": entries.ReadAtRandom(m), "many": readEntryBatches(m)}
	v["size"] = (entries.SettledRSS() - before) / entries.Count
	v["collection"] = entries.CollectionMillis()
	runtime.KeepAlive(m)
	return v
}

func pauses(r *measure.Report) {
	r.Note("The longest of the 5,000,000 inserts into `offmap.Bytes`, with whatever the OS did meanwhile. " +
		"The last side shows the machine's share: it has no map, and writes as many bytes to fresh memory over about as long.")
	var took time.Duration
	longest := r.Compare("Longest insert (µs)", measure.Side{Name: byteMap, Round: func() (longest float64) {
		m, b := offmap.NewBytes(offmap.Options{}), entries.NewBuffers(entries.ValueSize)
		defer m.Close()
		longest, took = longestStep(func(id int) { b.Write(m, id) })
		return longest
	}}, measure.Side{Name: "no map", Round: func() float64 {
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
	r.Show([]measure.Column{longest, longest.Worst("In the worst round (µs)")})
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
	r.Note("`offmap.Map[uint64, uint64]` and `map[uint64]uint64`, neither presized: 5,000,000 entries, then random reads.")
	r.Show(compare(r, "integers", goMap, integerMap), measure.Over(integerMap, goMap))
}

func integerKey(id int) uint64 { return uint64(id) * 0x9e3779b97f4a7c15 }

func integersChild(args []string) measure.Values {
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
	v["collection"] = entries.CollectionMillis()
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

func invertedIndex(r *measure.Report) {
	const ours = "offmap.Bytes and malloc.Heap"
	r.Note("An inverted index of the Go installation's source. The time includes reading the files and finding their words, " +
		"and both sides wait for the same cache misses. memyard's side sets `HugePages`.")
	r.OnBothToolchains("go")
	s := r.Workload(index.Workload()).Named("go", goMap).Named("memyard", ours)
	r.Show([]measure.Column{s.Time(), s.PeakRSS()}, measure.Over(ours, goMap))
}
