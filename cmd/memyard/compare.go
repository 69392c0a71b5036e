package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// compare prints each workload's table as it finishes. After an error or an
// interrupt, what was finished and agreed has still been printed.
func compare(ctx context.Context, r request, stdout, stderr io.Writer) error {
	for _, w := range r.workloads {
		if w.Check != nil {
			if err := w.Check(r.config); err != nil {
				return fmt.Errorf("%s: %w", w.Name, err)
			}
		}
	}
	finished := []workload.Outcome{}
	var err error
	for i, w := range r.workloads {
		var outcomes []workload.Outcome
		label := fmt.Sprintf("[%d/%d] %s", i+1, len(r.workloads), w.Name)
		if outcomes, err = runVariants(ctx, w, r.config, label, stderr); err == nil && !r.json {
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
