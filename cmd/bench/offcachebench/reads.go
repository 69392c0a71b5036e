package offcachebench

import (
	"encoding/binary"

	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	plain "github.com/memyard/memyard/cmd/internal/workload/entries"
	"github.com/memyard/memyard/offcache"
)

const (
	batchSize    = 256 // keys in each call of GetMany
	batchedReads = 4000 * batchSize
	batchedTitle = "Read in a batch (ns)"
)

// readBatches is entries.ReadAtRandom for a caller that knows many keys at once.
func readBatches(s entries.Store) float64 {
	return measure.NanosPerOp(batchedReads, func(reads int) {
		random, buffer := workload.Rand(batchSize), entries.NewBuffers(entries.ValueSize).Value
		var ids [batchSize]int
		var arrays [batchSize][entries.KeySize]byte
		keys, right := make([][]byte, batchSize), 0
		check := func(i int, value []byte) {
			if binary.LittleEndian.Uint64(value[entries.ValueSize-8:]) == uint64(ids[i]) {
				right++
			}
		}
		for range reads / batchSize {
			for i := range keys {
				ids[i], keys[i] = random.Below(entries.Count), arrays[i][:]
				plain.PutKey(keys[i], ids[i])
			}
			if c, ok := s.(*offcache.Cache); ok {
				c.GetMany(keys, check)
				continue
			}
			for i, key := range keys {
				value, _ := s.Get(buffer[:0], key)
				check(i, value)
			}
		}
		if right != reads {
			panic("some entries are missing or wrong")
		}
	})
}

func hotKey(r *measure.Report) {
	r.Note("Every goroutine reads the same key, which has 16 B and a value of 64 B. Times are the wall clock over all reads.")
	const one, two, crowd, reads = "one goroutine", "two goroutines", "1,000 goroutines", 2_000_000
	var columns []measure.Column
	for _, c := range []struct {
		name   string
		policy offcache.Policy
	}{{"ScanResistant", offcache.ScanResistant}, {"LRU", offcache.LRU}} {
		cache, err := offcache.New(offcache.Options{MaxBytes: 64 << 20, Policy: c.policy})
		measure.Must(err)
		entries.Fill(cache, 10_000)
		readers := func(name string, goroutines int) measure.Side {
			return measure.Side{Name: name, Round: func() float64 {
				return entries.Share(reads, goroutines, func(from, to int) {
					b := entries.NewBuffers(entries.ValueSize)
					for range to - from {
						if !b.Read(cache, 1) {
							panic("the entry is missing")
						}
					}
				})
			}}
		}
		columns = append(columns, r.Compare("A read under "+c.name+" (ns)", readers(one, 1), readers(two, 2), readers(crowd, 1000)))
		measure.Must(cache.Close())
	}
	r.Show(columns, measure.Over(two, one))
}
