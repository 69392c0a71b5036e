// Package sort is the workload that appends, sorts and scans small records.
package sort

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/records"
)

// FullSize is the defined number of records.
const FullSize = 5_000_000

const (
	quickSize        = 3_000_000
	progressInterval = 1 << 16
)

// Workload returns the workload.
func Workload() workload.Workload { return sized(quickSize, FullSize) }

func sized(quick, full int) workload.Workload {
	sorter := func(o records.Options) func(*workload.Run) error {
		return func(r *workload.Run) error { return withSorter(r, r.Size(quick, full), o) }
	}
	return workload.Workload{
		Name:    "sort",
		Summary: "append, sort and scan millions of small records",
		Variants: []workload.Variant{
			{Name: "go", Run: func(r *workload.Run) error {
				n := r.Size(quick, full)
				scan(r, slices.Values(WithSlices(n, input(r, n))))
				return nil
			}},
			{Name: workload.CarefulGo, Run: func(r *workload.Run) error {
				n := r.Size(quick, full)
				scan(r, WithPrefixIndex(n, input(r, n)))
				return nil
			}},
			{Name: "memyard", Packages: "records", Run: sorter(records.Options{})},
			{Name: "memyard-1core", Packages: "records", Run: sorter(records.Options{Workers: 1})},
			{Name: "memyard-16MiB", Packages: "records", Run: sorter(records.Options{MemoryLimit: 16 << 20})},
		},
	}
}

func scan(r *workload.Run, sorted iter.Seq[[]byte]) {
	var digest Digest
	for record := range sorted {
		digest.Add(record)
	}
	report(r, digest)
}

// WithSlices sorts n records in the obvious way: copied into one presized
// array, and sorted as slices of it.
func WithSlices(n int, input iter.Seq[[]byte]) [][]byte {
	data, list := make([]byte, 0, n*(MeanSize+1)), make([][]byte, 0, n)
	for record := range input {
		data = append(data, record...)
		list = append(list, data[len(data)-len(record):])
	}
	slices.SortFunc(list, bytes.Compare)
	return list
}

func withSorter(r *workload.Run, n int, o records.Options) error {
	sorter, err := records.NewSorter(o, records.Order{})
	if err != nil {
		return err
	}
	defer sorter.Close()
	for record := range input(r, n) {
		if err := sorter.Append(record); err != nil {
			return err
		}
	}
	var digest Digest
	for record, err := range sorter.Sorted(context.Background()) {
		if err != nil {
			return err
		}
		if digest.Add(record); digest.Records%progressInterval == 0 {
			r.Progress(n+int(digest.Records), 2*n)
		}
	}
	report(r, digest)
	return nil
}

// input is Input with progress, of which appending counts as half.
func input(r *workload.Run, n int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		done := 0
		for record := range Input(n, Random) {
			if done++; done%progressInterval == 0 {
				r.Progress(done, 2*n)
			}
			if !yield(record) {
				return
			}
		}
	}
}

func report(r *workload.Run, digest Digest) {
	r.Finish()
	r.Result("records", digest.Records)
	r.Result("bytes", digest.Bytes)
	r.Result("digest", digest.Sum())
}
