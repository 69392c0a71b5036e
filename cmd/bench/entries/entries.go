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

// Fill returns the nanoseconds for each of count writes.
func Fill(s Store, count int) float64 {
	return measure.NanosPerOp(count, func(count int) {
		b := NewBuffers(ValueSize)
		for id := range count {
			b.Write(s, id)
		}
	})
}

// ReadAtRandom returns the nanoseconds for each read, after Fill with Count.
func ReadAtRandom(s Store) float64 {
	runtime.GC() // the reads do not pay for the garbage of the writes
	return measure.NanosPerOp(reads, func(reads int) {
		b, random := NewBuffers(ValueSize), workload.Rand(1)
		for range reads {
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

// CollectionMillis times a forced collection. Call it after SettledRSS, so that nothing is left to sweep.
func CollectionMillis() float64 { return measure.NanosPerOp(1e6, func(int) { runtime.GC() }) }
