package main

import (
	"fmt"
	"regexp"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// A comparison sets a package against the fastest alternative in one table. The
// alternatives are not listed, so a peer that joins the table cannot be left out.
type comparison struct {
	label string
	table
	ours string // a regexp for the whole name of our row; of several, the fastest counts

	// only, if set, is a regexp for the alternatives that do the same work, in a table
	// that mixes jobs, such as zeroed and unzeroed memory.
	only string
}

var (
	ownRow = regexp.MustCompile(`^(memyard|frozen|malloc|Local|arena|slotmap|bytepool|bytechain|Chain|compat/|offmap|offcache|records\.|linesort|bytewise|by key|comparator|arrowmem|grpcmem)`)
	// A floor leaves out part of the job, so nobody could use it.
	floorRow = regexp.MustCompile(`no allocator|no map|floor`)
)

const zeroing = `^make$|, zeroed$`

var comparisons = []comparison{
	{"frozen, a collection of the catalogue", table{"frozen", "catalogue", "a collection"}, "memyard", ""},
	{"frozen, a lookup", table{"frozen", "catalogue", "a lookup"}, "memyard", ""},
	{"frozen, through net/http", table{"frozen", "serve", "time for each request"}, "memyard", ""},
	{"frozen, through net/http with GOGC=25", table{"frozen", "serve-GOGC-25", "time for each request"}, "memyard", ""},
	{"frozen, a collection of syntax trees", table{"frozen", "syntax", "a collection"}, "memyard", ""},
	{"frozen, a walk of syntax trees", table{"frozen", "syntax", "a walk"}, "memyard", ""},
	{"frozen, loading", table{"frozen", "files", "loading"}, "frozen", ""},
	{"malloc, 64 B pair", table{"malloc", "pair", "pair, 64 B"}, "malloc", ""},
	{"malloc, zeroed 1 KiB pair", table{"malloc", "pair", "pair, 1024 B"}, "malloc, zeroed", zeroing},
	{"malloc, churn", table{"malloc", "churn", "churn"}, "malloc", ""},
	{"malloc, zeroed churn", table{"malloc", "churn", "churn"}, "malloc, zeroed", zeroing},
	{"malloc, churn on two goroutines", table{"malloc", "churn-two-goroutines", "churn"}, "malloc on two goroutines", "two goroutines"},
	{"malloc, handoff", table{"malloc", "handoff", "handoff"}, "malloc", ""},
	{"malloc, list", table{"malloc", "list", "Time"}, "malloc.*", ""},
	{"malloc, cycle of large blocks", table{"malloc", "cycle-large", "cycle"}, "memyard", ""},
	{"malloc, cycle of small blocks", table{"malloc", "cycle-small", "cycle"}, "memyard", ""},
	{"arena, objects", table{"arena", "objects", "Objects with pointers"}, "arena", ""},
	{"arena, get and put", table{"arena", "pool", "Get and put"}, `arena\.Pool`, ""},
	{"arena, trees", table{"arena", "trees", "Time"}, "memyard", ""},
	{"arena, requests", table{"arena", "requests", "Time"}, "arena(, careful)?", ""},
	{"arena, requests copying each field", table{"arena", "requests-beside", "Time"}, "arena", ""},
	{"arena, requests through net/http", table{"arena", "requests-http", "Time"}, "arena(, careful)?", ""},
	{"arena.Concurrent, one goroutine", table{"arena", "concurrent", "On one goroutine"}, `arena\.Concurrent`, ""},
	{"arena.Concurrent, two goroutines", table{"arena", "concurrent", "On two goroutines"}, `arena\.Concurrent`, ""},
	{"slotmap, list", table{"malloc", "list", "Time"}, "memyard", ""},
	{"slotmap, trees", table{"arena", "trees", "Time"}, "slotmap-reset", ""},
	{"bytepool, stream", table{"bytepool", "stream", "Allocate and free"}, "bytepool", ""},
	{"bytepool, packets", table{"bytepool", "packets", "A packet"}, "bytepool", ""},
	{"bytepool, zeroed churn", table{"bytepool", "churn", "Free and allocate"}, "bytepool", zeroing},
	{"bytepool, zeroed churn on two goroutines", table{"bytepool", "churn", "Free and allocate"}, "bytepool, two goroutines", "two goroutines"},
	{"bytechain, reading a byte", table{"bytechain", "read", "A byte"}, `bytechain\.Reader`, ""},
	{"bytechain, relay", table{"bytechain", "relay", "milliseconds"}, "memyard", ""},
	{"records, sort on one core", table{"records", "sort", "Random keys"}, "bytewise, one core", ""},
	{"records, sort by a comparator", table{"records", "sort", "Random keys"}, "comparator, one core", `^z\.Buffer$|SortFunc`},
	{"records, typed sort", table{"records", "typed", "Time, by account"}, `records\.TypedSorter`, ""},
	{"linesort", table{"records", "linesort", "Lines"}, "linesort", ""},
	{"offmap, inserts", table{"offmap", "entries", "Insert"}, "offmap", ""},
	{"offmap, reads", table{"offmap", "entries", "Read"}, "offmap", ""},
	{"offmap, reads of integers", table{"offmap", "integers", "Read"}, "offmap", ""},
	{"offmap, index", table{"offmap", "index", "Time"}, "memyard", ""},
	{"offmap, counters", table{"offmap", "counters", "An addition"}, "offmap", ""},
	{"offcache, writes", table{"offcache", "entries", "Write"}, "offcache", ""},
	{"offcache, reads", table{"offcache", "entries", "Read"}, "offcache", ""},
	{"offcache, a random login", table{"offcache", "logins", "A random hit"}, `offcache\.Typed`, ""},
	{"offcache, a hot login", table{"offcache", "logins", "A hot hit"}, `offcache\.Typed`, ""},
	{"compat/z, sort", table{"z", "sort", "All three"}, "compat/z", ""},
	{"arrowmem, batches", table{"adapters", "arrow-batches", "Time"}, "arrowmem", ""},
	{"grpcmem, a buffer of 4 KiB", table{"adapters", "grpc-buffers", "4 KiB"}, "grpcmem", ""},
	{"grpcmem, calls of 4 KiB", table{"adapters", "grpc-calls", "Unary calls of 4 KiB"}, "grpcmem", ""},
	{"grpcmem, calls of 64 KiB", table{"adapters", "grpc-calls", "Unary calls of 64 KiB"}, "grpcmem", ""},
}

// judge returns the fastest alternative among rows, and how many times faster we are.
func (c comparison) judge(rows measure.Figures) (alternative string, times float64, err error) {
	isOurs, isAlike := regexp.MustCompile("^(?:"+c.ours+")$"), regexp.MustCompile(c.only)
	var ours, theirs measure.Figure
	keepFaster := func(fastest *measure.Figure, row measure.Figure) {
		if fastest.Name == "" || row.Best < fastest.Best {
			*fastest = row
		}
	}
	for _, row := range rows {
		if isOurs.MatchString(row.Name) {
			keepFaster(&ours, row)
		} else if !ownRow.MatchString(row.Name) && !floorRow.MatchString(row.Name) && isAlike.MatchString(row.Name) {
			keepFaster(&theirs, row)
		}
	}
	if ours.Best <= 0 || theirs.Best <= 0 {
		return "", 0, fmt.Errorf("%v needs a time in a row %q and in an alternative", c.table, c.ours)
	}
	return theirs.Name, theirs.Best / ours.Best, nil
}
