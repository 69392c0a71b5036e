package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"

	"github.com/memyard/memyard/cmd/internal/child"
	"github.com/memyard/memyard/cmd/internal/workload"
)

// childCommand is how the command runs itself for one variant. It is not for users.
const childCommand = "run-variant"

// A job is what a child is to run.
type job struct {
	Workload, Variant string
	Config            workload.Config
}

// A message is one line of a child's output: progress, and last the outcome.
type message struct {
	Done    float64           `json:",omitempty"`
	Outcome *workload.Outcome `json:",omitempty"`
}

func runChild(ctx context.Context, j job, progress func(done float64)) (workload.Outcome, error) {
	// Go's quoting keeps a directory name that is not UTF-8, which JSON would not.
	spec := fmt.Sprintf(jobFormat, j.Workload, j.Variant, j.Config.Full, j.Config.Dir)
	last, _, err := child.Process[message]{Args: []string{childCommand, spec}, Each: func(m message) { progress(m.Done) }}.Run(ctx)
	if err == nil && last.Outcome == nil {
		err = errors.New("exit status 0")
	}
	if err != nil {
		return workload.Outcome{}, fmt.Errorf("%s on %s ended without a result: %w", j.Workload, j.Variant, err)
	}
	return *last.Outcome, nil
}

const jobFormat = "%q %q %t %q"

func serveChild(workloads []workload.Workload, spec string, stdout io.Writer) error {
	signal.Ignore(os.Interrupt) // the parent gets it too, and ends this process
	var j job
	if _, err := fmt.Sscanf(spec, jobFormat, &j.Workload, &j.Variant, &j.Config.Full, &j.Config.Dir); err != nil {
		return err
	}
	w, _ := findWorkload(workloads, j.Workload)
	i := slices.IndexFunc(w.Variants, func(v workload.Variant) bool { return v.Name == j.Variant })
	if i < 0 {
		return fmt.Errorf("no variant %q of workload %q", j.Variant, j.Workload)
	}
	encoder := json.NewEncoder(stdout)
	o, err := w.Measure(w.Variants[i], j.Config, func(done float64) { _ = encoder.Encode(message{Done: done}) })
	if err != nil {
		return err
	}
	return encoder.Encode(message{Done: 1, Outcome: &o})
}
