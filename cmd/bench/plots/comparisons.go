package main

import (
	"fmt"
	"regexp"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// A comparison sets one of memyard's sides against the fastest alternative in a column of times.
// The alternatives are not listed, so a peer that joins the table cannot be left out.
type comparison struct {
	ours string // the name of the side, which is the call or type that it measures
	job  string
	column

	// only, if set, is a regexp for the alternatives that do the same work, in a table
	// that mixes jobs, such as zeroed and unzeroed memory.
	only string
}

var ownSide = regexp.MustCompile(`^(frozen|intern|offmap|offcache|malloc|arena|slotmap|httpmem|records|bytepool|bytechain|compat|arrowmem|grpcmem)\b`)

const zeroing = `^make$|, zeroed$`

var comparisons = []comparison{
	{"frozen.Copy", "a collection with real JSON", column{"frozen", "documents-twilio", "A collection"}, ""},
	{"frozen.Copy", "a walk over that JSON", column{"frozen", "documents-twilio", "A walk"}, ""},
	{"frozen.Copy", "decoding and freezing it", column{"frozen", "documents-twilio", "Decoding"}, ""},
	{"frozen.Copy", "a lookup in a catalogue", column{"frozen", "catalogue", "A lookup"}, ""},
	{"frozen.Copy", "building and freezing a catalogue", column{"frozen", "catalogue", "Building"}, ""},
	{"frozen.Copy", "serving it through net/http", column{"frozen", "serve", "A request"}, ""},
	{"frozen.Save and Load", "saving", column{"frozen", "files", "Saving"}, ""},
	{"frozen.Save and Load", "loading", column{"frozen", "files", "Loading"}, ""},
	{"intern.Table", "decoding and interning a pod", column{"intern", "pods", "Decoding"}, ""},
	{"offmap.Bytes", "an insert", column{"offmap", "entries", "Insert"}, ""},
	{"offmap.Bytes", "a read", column{"offmap", "entries", "Read ("}, ""},
	{"offmap.Map", "an insert of integers", column{"offmap", "integers", "Insert"}, ""},
	{"offmap.Map", "a read of integers", column{"offmap", "integers", "Read ("}, ""},
	{"offmap.Concurrent", "counting on two goroutines", column{"offmap", "counters", "An addition"}, ""},
	{"offmap.Bytes and malloc.Heap", "an inverted index", column{"offmap", "index", "Time"}, ""},
	{"offcache.Typed", "a random hit", column{"offcache", "logins", "A random hit"}, ""},
	{"offcache.Typed", "a hot hit", column{"offcache", "logins", "A hot hit"}, ""},
	{"offcache.Typed", "a hit with a map of claims", column{"offcache", "claims", "A random hit"}, ""},
	{"offcache.Cache", "a write", column{"offcache", "entries", "Write"}, ""},
	{"offcache.Cache", "a read", column{"offcache", "entries", "Read ("}, ""},
	{"malloc.Heap.AllocUninit", "a pair of 64 B", column{"malloc", "pair", "64 B"}, ""},
	{"malloc.Local.AllocUninit", "a pair of 64 B", column{"malloc", "pair", "64 B"}, ""},
	{"malloc.Heap.AllocUninit", "churn", column{"malloc", "churn", "A step"}, ""},
	{"malloc.Heap.Alloc", "zeroed churn", column{"malloc", "churn", "A step"}, zeroing},
	{"malloc.Heap.AllocUninit", "handoff", column{"malloc", "handoff", "A block"}, ""},
	{"malloc.New", "a linked list", column{"malloc", "list", "Time"}, ""},
	{"malloc.Heap.Alloc", "regrowing in large blocks", column{"malloc", "cycle-large", "A cycle"}, ""},
	{"malloc.Heap.Alloc", "regrowing in small blocks", column{"malloc", "cycle-small", "A cycle"}, ""},
	{"arena.New", "small objects", column{"arena", "objects", "With pointers"}, ""},
	{"arena.New", "binary trees", column{"arena", "trees", "Time"}, ""},
	{"slotmap.Map with Reset", "binary trees", column{"arena", "trees", "Time"}, ""},
	{"arena.Concurrent", "two goroutines", column{"arena", "concurrent", "On two"}, ""},
	{"arena.Pool", "requests", column{"arena", "requests", "Time"}, ""},
	{"httpmem.New", "HTTP requests", column{"arena", "requests-http", "Time"}, ""},
	{"httpmem.NewWithUnsafeReuse", "HTTP requests", column{"arena", "requests-http", "Time"}, ""},
	{"records.Sorter bytewise, one core", "a sort", column{"records", "sort", "Time"}, ""},
	{"records.TypedSorter", "an external sort", column{"records", "typed", "Time"}, ""},
	{"bytepool.Pool", "a stream of buffers", column{"bytepool", "stream", "Allocate"}, ""},
	{"bytepool.Pool", "zeroed churn", column{"bytepool", "churn", "A step"}, zeroing},
	{"bytepool.Pool, two goroutines", "zeroed churn", column{"bytepool", "churn", "A step"}, "two goroutines"},
	{"bytechain.Reader", "reading a byte", column{"bytechain", "read", "A byte"}, ""},
	{"bytechain.Chain on bytepool", "a relay", column{"bytechain", "relay", "Time"}, ""},
	{"compat/z", "a sort in a Buffer", column{"z", "sort", "All three"}, ""},
	{"arrowmem.Allocator", "record batches", column{"adapters", "arrow-batches", "A row"}, ""},
	{"grpcmem.Pool", "calls of 4 KiB", column{"adapters", "grpc-calls", "A call of 4 KiB"}, ""},
	{"grpcmem.Pool", "calls of 64 KiB", column{"adapters", "grpc-calls", "A call of 64 KiB"}, ""},
	{"grpcmem.Pool", "calls of 1 MiB", column{"adapters", "grpc-calls", "A call of 1024 KiB"}, ""},
	{"grpcmem, off-heap", "calls of 1 MiB", column{"adapters", "grpc-calls", "A call of 1024 KiB"}, ""},
}

// gain returns the fastest alternative among times, and how many times as fast our side is.
func (c comparison) gain(times measure.Column) (alternative string, gain float64, err error) {
	isAlike := regexp.MustCompile(c.only)
	var fastest measure.Figure
	for _, f := range times.Figures {
		if !ownSide.MatchString(f.Name) && isAlike.MatchString(f.Name) && (fastest.Name == "" || f.Best < fastest.Best) {
			fastest = f
		}
	}
	if gain = fastest.Best / times.Of(c.ours).Best; gain > 0 {
		return fastest.Name, gain, nil
	}
	return "", 0, fmt.Errorf("%v needs a time for %q and for an alternative", c.column, c.ours)
}
