package offmapbench

import (
	"encoding/binary"

	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	plain "github.com/memyard/memyard/cmd/internal/workload/entries"
	"github.com/memyard/memyard/offmap"
)

type (
	entryKey   = [entries.KeySize]byte
	entryValue = [entries.ValueSize]byte
)

// A concurrentStore is an entries.Store.
type concurrentStore struct {
	m *offmap.Concurrent[entryKey, entryValue]
}

func (s concurrentStore) Set(key, value []byte) error {
	return s.m.Set(entryKey(key), entryValue(value))
}

func (s concurrentStore) Get(dst, key []byte) ([]byte, bool) {
	value, ok := s.m.Get(entryKey(key))
	return append(dst, value[:]...), ok
}

// readBatches returns the nanoseconds for each random read. read gets the numbers of a batch
// of entries, and returns the sum of the numbers that their values hold.
func readBatches(read func(ids *[batchSize]int) uint64) float64 {
	return measure.NanosPerOp(4000*batchSize, func(reads int) {
		random, ids := workload.Rand(batchSize), new([batchSize]int)
		for range reads / batchSize {
			var want uint64
			for i := range ids {
				ids[i] = random.Below(entries.Count)
				want += uint64(ids[i])
			}
			if read(ids) != want {
				panic("wrong values")
			}
		}
	})
}

func readEntryBatches(store entries.Store) float64 {
	arrays, keys, value := make([]entryKey, batchSize), make([][]byte, batchSize), make([]byte, entries.ValueSize)
	for i := range keys {
		keys[i] = arrays[i][:]
	}
	idIn := func(value []byte) uint64 { return binary.LittleEndian.Uint64(value[entries.ValueSize-8:]) }
	return readBatches(func(ids *[batchSize]int) (sum uint64) {
		for i, id := range ids {
			plain.PutKey(keys[i], id)
		}
		switch s := store.(type) {
		case *offmap.Bytes:
			s.GetMany(keys, func(_ int, view []byte) { sum += idIn(append(value[:0], view...)) })
		case concurrentStore:
			s.m.GetMany(arrays, func(_ int, own entryValue) { sum += idIn(own[:]) })
		default:
			for _, key := range keys {
				got, _ := s.Get(value[:0], key)
				sum += idIn(got)
			}
		}
		return sum
	})
}

func readIntegerBatches(isGo bool, builtIn map[uint64]uint64, m *offmap.Map[uint64, uint64]) float64 {
	keys := make([]uint64, batchSize)
	return readBatches(func(ids *[batchSize]int) (sum uint64) {
		for i, id := range ids {
			keys[i] = integerKey(id)
		}
		if isGo {
			for _, key := range keys {
				sum += builtIn[key]
			}
		} else {
			m.GetMany(keys, func(_ int, value uint64) { sum += value })
		}
		return sum
	})
}
