package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"go/build"
	"io"
	"path/filepath"
	"strings"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// A request is what a command line of compare asks for.
type request struct {
	workloads []workload.Workload
	config    workload.Config
	json      bool
}

func (r *request) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("compare", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&r.config.Dir, "dir", filepath.Join(build.Default.GOROOT, "src"), "the `directory` that documents, syntax and index read")
	flags.BoolVar(&r.config.Full, "full", false, "use the defined sizes, which take minutes and up to 8 GiB")
	flags.BoolVar(&r.json, "json", false, "print JSON in place of the table")
	return flags
}

func parseArgs(known []workload.Workload, args []string) (command, error) {
	if len(args) == 0 {
		return nil, errors.New("no command given")
	}
	switch args[0] {
	case "help", "-h", "-help", "--help":
		return nil, flag.ErrHelp
	case "advise":
		return parseAdvise(args[1:])
	case "replace-z":
		return parseReplaceZ(args[1:])
	case "compare":
		r, err := parseCompare(known, args)
		return interruptible(func(ctx context.Context, stdout, stderr io.Writer) error { return compare(ctx, r, stdout, stderr) }), err
	}
	return nil, fmt.Errorf("unknown command %q", args[0])
}

func parseCompare(known []workload.Workload, args []string) (r request, err error) {
	// Flags may follow workloads too, so parsing resumes after each name.
	for flags := r.flags(); len(args) > 0; args = flags.Args() {
		if err := flags.Parse(args[1:]); err != nil {
			return r, err
		}
		if flags.NArg() == 0 {
			break
		}
		w, ok := findWorkload(known, flags.Arg(0))
		if !ok {
			return r, fmt.Errorf("unknown workload %q", flags.Arg(0))
		}
		if _, repeated := findWorkload(r.workloads, w.Name); !repeated {
			r.workloads = append(r.workloads, w)
		}
	}
	if len(r.workloads) == 0 {
		r.workloads = known
	}
	return r, nil
}

func findWorkload(among []workload.Workload, name string) (workload.Workload, bool) {
	for _, w := range among {
		if strings.EqualFold(w.Name, name) {
			return w, true
		}
	}
	return workload.Workload{}, false
}

func printUsage(w io.Writer, workloads []workload.Workload) {
	fmt.Fprint(w, `Usage: memyard advise PROFILE...
       memyard compare [flags] [workload ...]
       memyard replace-z

advise reads your program's CPU and heap profiles, in any order. It says what
a memory tool could win, at which call sites, and with which package.

compare runs each workload on plain Go and on memyard, checks that the results
agree, and prints what each way cost. With no workload it runs them all.

replace-z puts ristretto's z, and so Badger, on memyard. Run it in a module
that requires both. It prints how to undo that.

Workloads of compare:
`)
	for _, each := range workloads {
		fmt.Fprintf(w, "  %-14s %s\n", each.Name, each.Summary)
	}
	fmt.Fprint(w, "\nFlags of compare:\n")
	flags := new(request).flags()
	flags.SetOutput(w)
	flags.PrintDefaults()
}
