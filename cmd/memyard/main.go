// Memyard helps to decide whether this library would pay, and to adopt it.
//
//	memyard advise PROFILE...
//	memyard compare [flags] [workload ...]
//	memyard replace-z [-n]
//	memyard version
//	memyard help [command]
//
// Advise reads a program's CPU and heap profiles, and says what could be won and with
// which package.
//
// Compare runs each workload on plain Go and on memyard, each in a child process,
// checks that the results agree, and prints what each way cost and what was gained.
//
// Replace-z puts ristretto's z, and so Badger, on memyard in the module it is run in.
//
// # Input files
//
// Compare follows no links below -dir. What is skipped is counted and reported, with the first such
// path.
//
//   - documents: Valid JSON in UTF-8, in files that end in .json, .jsonl, .ndjson or .geojson.
//   - index: UTF-8 text with no NUL byte, and fails if there is none. A word is a run of Unicode
//     letters, digits, combining marks and underscores, and case matters.
//   - syntax: The .go files that parse.
//
// # JSON
//
// With -json, compare prints an array with one object for each variant of each workload.
//
//   - workload, variant: Names. Every workload has the variants "go", which comes first, and "memyard".
//   - packages: Those of memyard that the variant uses, separated by ", "; absent in plain Go.
//   - seconds, gc_cycles, gc_cpu_seconds: The cost of the job, without setting up and waiting.
//   - peak_rss_bytes, final_rss_bytes: Of the whole process; 0 where the OS does not say.
//   - result: The integers on which the variants agree. For index: words (distinct), postings
//     (occurrences), files, checksum, and counts whose names end in _skipped.
//   - figures: Further measurements, if any, each with name, value and unit, and is_change if it may be
//     negative. Times are not rescaled as in the table.
//   - notes: What the table says about the input, if anything.
//
// On macOS and the BSDs, the present RSS is read from ps.
//
// # Exit codes
//
// A wrong command line exits with 2, and any other failure with 1. Ctrl-C exits with 130, and compare
// then keeps what was finished.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/all"
	"github.com/memyard/memyard/cmd/internal/workload/catalogue"
)

// Exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() { os.Exit(run(all.Workloads(), os.Args[1:], os.Stdout, os.Stderr)) }

func run(workloads []workload.Workload, args []string, stdout, stderr io.Writer) int {
	var err error
	switch {
	case len(args) == 2 && args[0] == childCommand:
		err = serveChild(workloads, args[1], stdout)
	case len(args) > 0 && args[0] == catalogue.ClientCommand:
		err = catalogue.RunClient(args[1:], stdout)
	default:
		var cmd command
		if cmd, err = parseArgs(subcommands(workloads), args); err != nil {
			fmt.Fprintln(stderr, "memyard:", err)
			return exitUsage
		}
		err = cmd(stdout, stderr)
	}
	if err != nil {
		fmt.Fprintln(stderr, "memyard:", err)
		if errors.Is(err, errInterrupted) {
			return exitInterrupted
		}
		return exitFailed
	}
	return 0
}

// A command is a parsed command line, ready to run.
type command func(stdout, stderr io.Writer) error

var errInterrupted = errors.New("interrupted")

// interruptible makes a command of work that has to clean up when the user stops it.
func interruptible(work func(ctx context.Context, stdout, stderr io.Writer) error) command {
	return func(stdout, stderr io.Writer) error {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		err := work(ctx, stdout, stderr)
		if err != nil && ctx.Err() != nil {
			return errInterrupted
		}
		return err
	}
}
