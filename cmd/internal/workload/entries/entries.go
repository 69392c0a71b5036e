// Package entries is the workload that fills a map with keys of 16 B and values of 64 B,
// and reads it uniformly at random.
package entries

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"time"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/offmap"
)

// The sizes of the workload.
const (
	Count     = 5_000_000
	KeySize   = 16
	ValueSize = 64
)

// A Store is a map or a cache. Get copies the value, into dst if it can.
type Store interface {
	Set(key, value []byte) error
	Get(dst, key []byte) ([]byte, bool)
}

// Workload returns the job.
func Workload() workload.Workload { return sized(2_000_000, Count) }

func sized(quick, full int) workload.Workload {
	return workload.Workload{
		Name:    "entries",
		Summary: "fill a map with millions of small entries, and read it at random",
		Variants: []workload.Variant{
			{Name: "go", Run: func(r *workload.Run) error { return run(r, r.Size(quick, full), GoMap{}) }},
			{Name: workload.CarefulGo, Run: func(r *workload.Run) error { return run(r, r.Size(quick, full), NewCarefulMap()) }},
			{Name: "memyard", Packages: "offmap", Run: func(r *workload.Run) error {
				m := offmap.NewBytes(offmap.Options{Name: "entries"})
				defer m.Close()
				return run(r, r.Size(quick, full), m)
			}},
		},
	}
}

// PutKey writes the key of the entry with this number.
func PutKey(key []byte, id int) {
	binary.LittleEndian.PutUint64(key, uint64(id)*0x9e3779b97f4a7c15)
	binary.LittleEndian.PutUint64(key[8:], uint64(id))
}

func run(r *workload.Run, count int, s Store) error {
	key, value := make([]byte, KeySize), make([]byte, ValueSize)
	start := time.Now()
	for id := range count {
		PutKey(key, id)
		binary.LittleEndian.PutUint64(value[ValueSize-8:], uint64(id))
		if err := s.Set(key, value); err != nil {
			return err
		}
	}
	r.Figure("an insert", float64(time.Since(start))/float64(count), "ns")
	r.Progress(2, 3)
	r.MeasureHeld()

	var random workload.Rand
	var sum uint64
	reads := count / 5
	start = time.Now()
	for range reads {
		PutKey(key, random.Below(count))
		got, ok := s.Get(value[:0], key)
		if !ok {
			return fmt.Errorf("the key %x is missing", key)
		}
		sum += binary.LittleEndian.Uint64(got[ValueSize-8:])
	}
	r.Figure("a read", float64(time.Since(start))/float64(reads), "ns")
	r.Finish()
	runtime.KeepAlive(s)
	r.Result("checksum", int64(sum))
	return nil
}
