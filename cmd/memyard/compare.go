package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"go/build"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// A request is what a command line of compare asks for.
type request struct {
	workloads []workload.Workload
	config    workload.Config // whose Dir is empty for the default
	json      bool
}

func compareCommand(known []workload.Workload) subcommand {
	var names []string
	var list strings.Builder
	for _, w := range known {
		names = append(names, w.Name)
		fmt.Fprintf(&list, "  %-14s %s\n", w.Name, w.Summary)
	}
	return subcommand{
		name: "compare", operands: "[flags] [workload ...]", summary: "measure what memyard buys on this machine",
		help: `Compare runs each workload on plain Go and on memyard, checks that the results
agree, and prints what was gained and lost. With no workload it runs them all.

Workloads:
` + list.String(),
		define: func(flags *flag.FlagSet) func([]string) (command, error) {
			var r request
			flags.StringVar(&r.config.Dir, "dir", "",
				"the `directory` that documents, syntax and index read; by default a module\nthat Go fetches for documents, and Go's own source for the others")
			flags.BoolVar(&r.config.Full, "full", false, "use the defined sizes, which take minutes and up to 8 GiB")
			flags.BoolVar(&r.json, "json", false, "print JSON in place of the table")
			return func(chosen []string) (command, error) {
				for _, name := range chosen {
					w, ok := findWorkload(known, name)
					if !ok {
						return nil, unknown("workload", name, names)
					}
					if _, repeated := findWorkload(r.workloads, w.Name); !repeated {
						r.workloads = append(r.workloads, w)
					}
				}
				if len(r.workloads) == 0 {
					r.workloads = known
				}
				return interruptible(func(ctx context.Context, stdout, stderr io.Writer) error { return compare(ctx, r, stdout, stderr) }), nil
			}
		},
	}
}

func findWorkload(among []workload.Workload, name string) (workload.Workload, bool) {
	for _, w := range among {
		if strings.EqualFold(w.Name, name) {
			return w, true
		}
	}
	return workload.Workload{}, false
}

// configFor fills in the default directory, and tells the user if that is a module's.
func (r request) configFor(ctx context.Context, w workload.Workload, stderr io.Writer) workload.Config {
	c := r.config
	if c.Dir == "" && w.SampleModule != "" {
		fmt.Fprintf(stderr, "%s reads the files of %s, which Go fetches. To read your own, name them with -dir.\n", w.Name, w.SampleModule)
		var err error
		if c.Dir, err = workload.ModuleDir(ctx, w.SampleModule); err != nil {
			fmt.Fprintf(stderr, "%v\nSo %s reads Go's own source, which has few such files.\n", err, w.Name)
		}
	}
	c.Dir = cmp.Or(c.Dir, filepath.Join(build.Default.GOROOT, "src"))
	return c
}

// compare prints each workload's table as it finishes. After an error or an
// interrupt, what was finished and agreed has still been printed.
func compare(ctx context.Context, r request, stdout, stderr io.Writer) error {
	configs := make([]workload.Config, len(r.workloads))
	for i, w := range r.workloads {
		if configs[i] = r.configFor(ctx, w, stderr); w.Check != nil {
			if err := w.Check(configs[i]); err != nil {
				return fmt.Errorf("%s: %w", w.Name, err)
			}
		}
	}
	finished := []workload.Outcome{}
	var err error
	for i, w := range r.workloads {
		var outcomes []workload.Outcome
		label := fmt.Sprintf("[%d/%d] %s", i+1, len(r.workloads), w.Name)
		if outcomes, err = runVariants(ctx, w, configs[i], label, stderr); err == nil && !r.json {
			if i > 0 {
				fmt.Fprintln(stdout)
			}
			err = printTable(stdout, w, outcomes)
		}
		if err != nil {
			break
		}
		finished = append(finished, outcomes...)
	}
	if r.json {
		encoder := json.NewEncoder(stdout)
		encoder.SetIndent("", "  ")
		err = errors.Join(err, encoder.Encode(finished))
	}
	return err
}

func runVariants(ctx context.Context, w workload.Workload, c workload.Config, label string, stderr io.Writer) ([]workload.Outcome, error) {
	var outcomes []workload.Outcome
	for _, v := range w.Variants {
		progress, finish := showProgress(stderr, label+" on "+v.Name)
		o, err := runChild(ctx, job{w.Name, v.Name, c}, progress)
		finish()
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, o)
		if first := outcomes[0]; !maps.Equal(o.Result, first.Result) {
			return nil, fmt.Errorf("%s: the results disagree: %s has %s, but %s has %s",
				w.Name, first.Variant, formatResult(first.Result), o.Variant, formatResult(o.Result))
		}
	}
	return outcomes, nil
}

// showProgress draws a bar if w is a terminal, until finish erases it.
func showProgress(w io.Writer, label string) (progress func(done float64), finish func()) {
	if f, ok := w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		return func(float64) {}, func() {}
	}
	const steps = 100
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(label),
		progressbar.OptionSetWidth(20), progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish())
	return func(done float64) { _ = bar.Set(min(int(done*steps), steps-1)) }, func() { _ = bar.Finish() }
}
