package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/frozen"
)

// A subject is one row of the table.
type subject struct {
	name    string
	measure func(dir string) measure.Values // in a fresh process
}

// The names of a subject's values. The last three follow that of a side.
const (
	noSide, plainSide, frozenSide = "no value ", "plain ", "frozen "

	peak, copying                = "peak", "copying"
	liveHeap, collection, lookup = "live heap", "collection", "lookup"
)

// A value is how one library's data is made and read.
type value[T any] struct {
	build func(dir string) T

	// lookups chooses count questions for v, and returns what asks them all and sums up the answers.
	// The questions share no memory with v, which would spare it comparisons and keep it alive.
	lookups func(v T) (ask func(T) int, count int)
}

// frozenWith returns the measurement of a subject.
func (v value[T]) frozenWith(o frozen.Options) func(dir string) measure.Values {
	return func(dir string) measure.Values {
		values, empty := measure.Values{}, liveBytes()
		measureHeld := func(side string) {
			values[side+liveHeap] = measure.MiB(liveBytes() - empty)
			debug.FreeOSMemory() // so that the scavenger has nothing to do beside the collections
			values[side+collection] = bestOf(runtime.GC)[0].Seconds() * 1e3
		}
		measureHeld(noSide)
		original := v.build(dir)
		measureHeld(plainSide)

		var copied T
		values[peak] = measure.PeakDuring(func() {
			start := time.Now()
			copied = must(frozen.Copy(original, o))
			values[copying] = time.Since(start).Seconds() * 1e3
		})
		v.timeLookups(values, original, copied)
		measureHeld(frozenSide)
		runtime.KeepAlive(copied)
		return values
	}
}

func (v value[T]) timeLookups(values measure.Values, original, copied T) {
	ask, count := v.lookups(original)
	runtime.GC() // so that none is under way
	var want, got int
	times := bestOf(func() { want = ask(original) }, func() { got = ask(copied) })
	if got != want || want == 0 {
		panic(fmt.Errorf("the copy's answers sum up to %d, and the original's to %d", got, want))
	}
	values[plainSide+lookup], values[frozenSide+lookup] = float64(times[0])/float64(count), float64(times[1])/float64(count)
}

// bestOf returns the least time that each side takes in interleaved rounds.
func bestOf(sides ...func()) []time.Duration {
	best := make([]time.Duration, len(sides))
	for i := range best {
		best[i] = math.MaxInt64
	}
	for range measure.Rounds {
		for i, run := range sides {
			start := time.Now()
			run()
			best[i] = min(best[i], time.Since(start))
		}
	}
	return best
}

// liveBytes collects twice, which empties every sync.Pool.
func liveBytes() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// each returns lookups that put every question to a value.
func each[T, Q any](questions []Q, answer func(T, Q) int) (ask func(T) int, count int) {
	return func(v T) (sum int) {
		for _, q := range questions {
			sum += answer(v, q)
		}
		return sum
	}, len(questions)
}

// randomPicks returns n of all, which are the same in every process.
func randomPicks[Q any](all []Q, n int) []Q {
	random, picks := workload.Rand(1), make([]Q, n)
	for i := range picks {
		picks[i] = all[random.Below(len(all))]
	}
	return picks
}

// readFiles decodes each JSON file in dir.
func readFiles[T any](dir string, decode func([]byte) T) (documents []T) {
	for _, entry := range must(os.ReadDir(dir)) {
		if filepath.Ext(entry.Name()) == ".json" {
			documents = append(documents, decode(must(os.ReadFile(filepath.Join(dir, entry.Name())))))
		}
	}
	if len(documents) == 0 {
		panic(fmt.Errorf("there is no JSON file in %s", dir))
	}
	return documents
}

func must[T any](v T, err error) T {
	measure.Must(err)
	return v
}
