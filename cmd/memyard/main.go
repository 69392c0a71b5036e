// Memyard answers "what would this library buy me on my machine?".
//
//	memyard compare [flags] [workload ...]
//
// It runs each workload on plain Go and on memyard, each in a child process,
// checks that the results agree, and prints what each way cost.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/memyard/memyard/internal/tools/workload"
	"github.com/memyard/memyard/internal/tools/workload/all"
	"github.com/memyard/memyard/internal/tools/workload/catalogue"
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
	if len(args) == 2 && args[0] == childCommand {
		err = serveChild(workloads, args[1], stdout)
	} else if len(args) > 0 && args[0] == catalogue.ClientCommand {
		err = catalogue.RunClient(args[1:], stdout)
	} else {
		var req request
		if req, err = parseArgs(workloads, args); errors.Is(err, flag.ErrHelp) {
			printUsage(stdout, workloads)
			return 0
		} else if err != nil {
			fmt.Fprintf(stderr, "memyard: %v\n\n", err)
			printUsage(stderr, workloads)
			return exitUsage
		}
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if err = compare(ctx, req, stdout, stderr); err != nil && ctx.Err() != nil {
			fmt.Fprintln(stderr, "memyard: interrupted")
			return exitInterrupted
		}
	}
	if err != nil {
		fmt.Fprintln(stderr, "memyard:", err)
		return exitFailed
	}
	return 0
}
