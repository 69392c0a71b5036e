package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/memyard/memyard/cmd/internal/advise"
	"github.com/memyard/memyard/cmd/internal/replacez"
)

var adviseCommand = subcommand{
	name: "advise", operands: "PROFILE...", summary: "say from a program's profiles what would help it",
	help: `Advise reads a Go program's CPU and heap profiles, in any order. It says what a
memory tool could win, at which call sites, and with which package.

Take both under the usual load. If the program serves net/http/pprof:
  ` + advise.TakeCPU + "\n  " + advise.TakeHeap + "\n",
	define: func(*flag.FlagSet) func([]string) (command, error) {
		return func(paths []string) (command, error) {
			if len(paths) == 0 {
				return nil, errors.New("advise needs a CPU profile, a heap profile or both")
			}
			return func(stdout, _ io.Writer) error { return advise.Run(paths, stdout) }, nil
		}
	},
}

var replaceZCommand = subcommand{
	name: "replace-z", operands: "[-n]", summary: "put ristretto's z, and so Badger, on memyard",
	help: `Replace-z puts ristretto's z, and so Badger, on memyard. Run it in a module that
requires both ristretto and memyard. It writes an edited copy of ristretto to
third_party, points go.mod or go.work at that, and prints how to undo it.
`,
	define: func(flags *flag.FlagSet) func([]string) (command, error) {
		dry := flags.Bool("n", false, "print what would be done, and leave the files as they are")
		return func(extra []string) (command, error) {
			if len(extra) > 0 {
				return nil, fmt.Errorf("replace-z works on the module that it is run in, and takes no argument such as %q", extra[0])
			}
			do := replacez.Run
			if *dry {
				do = replacez.DryRun
			}
			return interruptible(func(ctx context.Context, stdout, _ io.Writer) error { return do(ctx, ".", stdout) }), nil
		}
	},
}

var versionCommand = subcommand{
	name: "version", summary: "print the version",
	help: "Version prints the version of memyard, and that of the Go that built it.\n",
	define: func(*flag.FlagSet) func([]string) (command, error) {
		return func(extra []string) (command, error) {
			if len(extra) > 0 {
				return nil, fmt.Errorf("version takes no argument such as %q", extra[0])
			}
			version := "(unknown)"
			if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
				version = info.Main.Version
			}
			return printing(fmt.Sprintf("memyard %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)), nil
		}
	},
}
