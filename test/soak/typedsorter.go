package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/memyard/memyard/records"
)

type ranked struct {
	rank int // often ties, so that the sort must be stable
	text []byte
}

// typedSorter sorts more values than its limit holds. Some are dropped without Close.
type typedSorter struct {
	seat
	sorter *records.TypedSorter[ranked]
	want   []ranked
}

const typedSorterName = "records.TypedSorter"

func openTypedSorter(s seat) job {
	sorter, err := records.NewTypedSorter(s.recordsOptions(), records.TypedOrder[ranked]{
		Key: func(key []byte, v ranked) []byte { return records.AppendInt(key, v.rank, records.Ascending) },
	})
	must(err)
	return &typedSorter{seat: s, sorter: sorter}
}

func (j *typedSorter) step() {
	switch j.IntN(1000) {
	case 0:
		j.scan()
	case 1:
		j.scan()
		must(j.sorter.Reset())
		j.want = nil
	case 2, 3:
		j.sorter.Trim()
	default:
		if v := (ranked{j.IntN(100), j.contents(min(j.size(), 160*kib))}); j.did(typedSorterName, j.sorter.Append(v)) {
			j.want = append(j.want, v)
		}
	}
}

func (j *typedSorter) scan() {
	slices.SortStableFunc(j.want, func(x, y ranked) int { return cmp.Compare(x.rank, y.rank) })
	seen := 0
	for v, err := range j.sorter.Sorted(context.Background()) {
		if !j.did(typedSorterName, err) {
			return
		}
		check(v.rank == j.want[seen].rank, "corruption in %s: value %d is out of its place", typedSorterName, seen)
		checkSame(typedSorterName, v.text, j.want[seen].text)
		seen++
	}
	check(seen == len(j.want), "corruption in %s: %d values of %d", typedSorterName, seen, len(j.want))
}

func (j *typedSorter) close() {
	if j.scan(); !j.oneIn(8) {
		must(j.sorter.Close())
	}
	j.sorter = nil
}
