package zbench

import (
	"bytes"
	"encoding/binary"
	"errors"

	theirs "github.com/dgraph-io/ristretto/v2/z"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	ours "github.com/memyard/memyard/compat/z"
)

const (
	recordCount = 5_000_000
	keySize     = 16
	mostValue   = 40
)

type sortable interface {
	WriteSlice(record []byte)
	SortSlice(less func(x, y []byte) bool)
	SliceIterate(f func(record []byte) error) error
	Release() error
}

func less(x, y []byte) bool { return bytes.Compare(x, y) < 0 }

func keyLess(x, y []byte) bool { return bytes.Compare(x[:keySize], y[:keySize]) < 0 }

func sortRecords(r *measure.Report) {
	r.Note("Append, sort by a comparator and scan %d records of a random %d B key and a value of 8 to %d B, in presized buffers, on one core. "+
		"Each round is a fresh process, so that both sides pay for first touch.",
		recordCount, keySize, mostValue)
	series := r.Interleave([]string{compat, original}, func(side string) measure.Values { return r.Child("sort", side) })
	var columns []measure.Column
	for _, step := range []string{"Append", "Sort", "Scan", "All three"} {
		columns = append(columns, series.Column(step+" (ms)", step))
	}
	r.Show(columns, measure.Over(compat, original))
}

func sortChild(args []string) measure.Values {
	const capacity = 8 + recordCount*(8+keySize+mostValue)
	if args[0] == compat {
		return sortOnce(ours.NewBuffer(capacity, "bench"))
	}
	return sortOnce(theirs.NewBuffer(capacity, "bench"))
}

func sortOnce(b sortable) measure.Values {
	defer func() { measure.Must(b.Release()) }()
	values := measure.Values{}
	step := func(name string, run func()) {
		values[name] = measure.NanosPerOp(1, func(int) { run() }) / 1e6
		values["All three"] += values[name]
	}
	var balance uint64 // of what was appended and what was scanned
	step("Append", func() {
		var random workload.Rand
		record := make([]byte, keySize+mostValue)
		for range recordCount {
			binary.BigEndian.PutUint64(record, random.Uint64())
			binary.BigEndian.PutUint64(record[8:], random.Uint64())
			size := keySize + random.Between(8, mostValue)
			b.WriteSlice(record[:size])
			balance += binary.BigEndian.Uint64(record[8:]) + uint64(size)
		}
	})
	step("Sort", func() { b.SortSlice(keyLess) })
	step("Scan", func() {
		previous := make([]byte, keySize)
		measure.Must(b.SliceIterate(func(record []byte) error {
			if keyLess(record, previous) {
				return errors.New("records are out of order")
			}
			previous = record
			balance -= binary.BigEndian.Uint64(record[8:]) + uint64(len(record))
			return nil
		}))
	})
	if balance != 0 {
		panic(errors.New("records were lost or changed"))
	}
	return values
}
