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
