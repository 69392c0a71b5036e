package main

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/memyard/memyard/records"
)

// A recordStore is a Buffer or a Sorter.
type recordStore interface {
	Append([]byte) error
	Reset() error
	Trim()
	Close() error
}

// spiller appends more records than its limit holds, and reads them back.
type spiller struct {
	seat
	store recordStore
	want  [][]byte
}

const recordsName = "records"

func (s seat) recordsOptions() records.Options {
	o := records.Options{Budget: s.budget(s.dice), Dir: s.spills, Workers: 1 + s.IntN(3), Debug: s.debug}
	if !s.oneIn(8) { // the others share the default limit
		o.MemoryLimit = 64 * kib << s.IntN(4)
	}
	return o
}

func openRecords(s seat) job {
	o, j := s.recordsOptions(), &spiller{seat: s}
	var err error
	if s.oneIn(3) {
		j.store, err = records.NewBuffer(o)
	} else {
		j.store, err = records.NewSorter(o, records.Order{})
	}
	must(err)
	return j
}

func (j *spiller) step() {
	switch j.IntN(1000) {
	case 0:
		j.scan()
	case 1:
		j.scan()
		must(j.store.Reset())
		j.want = nil
	case 2, 3:
		j.store.Trim()
	default:
		if record := j.contents(min(j.size(), 160*kib) - 1); j.did(recordsName, j.store.Append(record)) {
			j.want = append(j.want, record)
		}
	}
}

func (j *spiller) scan() {
	var all iter.Seq2[[]byte, error]
	switch store := j.store.(type) {
	case *records.Buffer:
		all = store.All()
	case *records.Sorter:
		all = store.Sorted(context.Background())
		slices.SortFunc(j.want, bytes.Compare)
	}
	seen := 0
	for record, err := range all {
		if !j.did(recordsName, err) {
			return
		}
		checkSame(recordsName, record, j.want[seen])
		seen++
	}
	check(seen == len(j.want), "corruption in %s: %d records of %d", recordsName, seen, len(j.want))
}

func (j *spiller) close() {
	j.scan()
	must(j.store.Close())
}
