// Package entries is the workload that the benchmarks of maps and caches share:
// keys of 16 B with values of 64 B, read uniformly at random.
package entries

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/entries"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

// The sizes of the workload.
const (
	Count     = entries.Count
	KeySize   = entries.KeySize
	ValueSize = entries.ValueSize

	reads = 1_000_000
)

// A Store is a map or a cache.
type Store = entries.Store

// Buffers are one goroutine's key and value.
type Buffers struct{ Key, Value []byte }

// NewBuffers returns buffers that share no cache line with others.
func NewBuffers(valueSize int) Buffers {
	b := make([]byte, KeySize+valueSize+128)
	return Buffers{b[:KeySize:KeySize], b[KeySize:][:valueSize:valueSize]}
}

func (b Buffers) setKey(id int) { entries.PutKey(b.Key, id) }

// Write sets the entry with this number.
func (b Buffers) Write(s Store, id int) {
	b.setKey(id)
	binary.LittleEndian.PutUint64(b.Value[len(b.Value)-8:], uint64(id))
	measure.Must(s.Set(b.Key, b.Value))
}

// Read gets the entry with this number, and checks it if it is there.
func (b Buffers) Read(s Store, id int) bool {
	b.setKey(id)
	value, ok := s.Get(b.Value[:0], b.Key)
	if ok && binary.LittleEndian.Uint64(value[len(value)-8:]) != uint64(id) {
		panic(fmt.Errorf("entry %d has a wrong value", id))
	}
	return ok
}

// Fill returns the nanoseconds for each of count writes that goroutines share.
func Fill(s Store, count, goroutines int) float64 {
	return Share(count, goroutines, func(from, to int) {
		b := NewBuffers(ValueSize)
		for id := from; id < to; id++ {
			b.Write(s, id)
		}
	})
}

// ReadAtRandom returns the nanoseconds for each read that goroutines share, after
// Fill with Count.
func ReadAtRandom(s Store, goroutines int) float64 {
	runtime.GC() // the reads do not pay for the garbage of the writes
	return Share(reads, goroutines, func(from, to int) {
		b, random := NewBuffers(ValueSize), workload.Rand(from+goroutines)
		for range to - from {
			if id := random.Below(Count); !b.Read(s, id) {
				panic(fmt.Errorf("entry %d is missing", id))
			}
		}
	})
}

// Share divides ops among goroutines, and returns the nanoseconds for each.
func Share(ops, goroutines int, run func(from, to int)) float64 {
	return measure.NanosPerOp(ops, func(ops int) {
		var wg sync.WaitGroup
		for i := range goroutines {
			wg.Go(func() { run(ops/goroutines*i, ops/goroutines*(i+1)) })
		}
		wg.Wait()
	})
}

// SettledRSS returns the resident bytes once Go's garbage has gone back to the OS.
func SettledRSS() float64 {
	debug.FreeOSMemory()
	return float64(meminfo.Read().RSS)
}

// Collector shows the values of CollectorChild and records their targets.
func Collector(r *measure.Report, name string, v measure.Values) {
	r.Table([]string{name, "Forced collection, best (µs)", "Median", "Worst"}, [][]string{
		{"0 entries", measure.Number(v["empty best"]), measure.Number(v["empty median"]), measure.Number(v["empty worst"])},
		{"50,000,000 entries", measure.Number(v["full best"]), measure.Number(v["full median"]), measure.Number(v["full worst"])},
	})
	r.AtMost(name+": best collection when full over the median when empty", v["full best"]/v["empty median"], 1.1)
	r.AtMost(name+": Go allocations in 1,000 writes and reads", v["allocations"], 0)
}

// CollectorChild measures what Collector shows. write and read take an entry's number.
func CollectorChild(write, read func(id int)) measure.Values {
	const count, collections = 50_000_000, 51
	v := measure.Values{}
	collect := func(state string) {
		var micros []float64
		for range collections {
			micros = append(micros, measure.NanosPerOp(1000, func(int) { runtime.GC() }))
		}
		f := measure.Summarize(state, micros)
		v[state+" best"], v[state+" median"], v[state+" worst"] = f.Best, f.Median, f.Worst
	}
	collect("empty")
	for id := range count {
		write(id)
	}
	collect("full")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for id := count; id < count+1000; id++ {
		write(id)
		read(id)
	}
	runtime.ReadMemStats(&after)
	v["allocations"] = float64(after.Mallocs - before.Mallocs)
	return v
}
