// Package workload defines what a job of `memyard compare` is and how one run of
// it is measured. Each job is a package below this one, which the benchmarks
// reuse.
package workload

import (
	"fmt"
	"runtime/metrics"
	"time"

	"github.com/memyard/memyard/internal/sys/meminfo"
)

// A Workload is one job, written in several ways that must give the same result.
type Workload struct {
	Name    string
	Summary string // one line for the usage text

	// Variants start with "go", the yardstick, and include "memyard".
	Variants []Variant

	// SampleModule, if set, is the path@version of a module whose files are read unless the user names others.
	SampleModule string

	// Check, if set, rejects a Config before anything runs.
	Check func(Config) error
}

// A Variant is one way to do a workload's job. It has a process to itself.
type Variant struct {
	Name     string
	Packages string // those of memyard that it uses, with ", " between them; none in plain Go
	Run      func(*Run) error
}

// CarefulGo names the variant in plain Go that is written with care for the collector,
// where "go" is the obvious code.
const CarefulGo = "go-careful"

// Config is what the user chose.
type Config struct {
	Full bool   // the defined sizes, not those that take seconds on a laptop
	Dir  string // the text files to read
}

// Size returns quick, or full if the user asked for the defined sizes.
func (c Config) Size(quick, full int) int {
	if c.Full {
		return full
	}
	return quick
}

// An Outcome is what one variant measured. Its JSON form is that of -json.
type Outcome struct {
	Workload      string           `json:"workload"`
	Variant       string           `json:"variant"`
	Packages      string           `json:"packages,omitempty"`
	Seconds       float64          `json:"seconds"`
	GCCycles      uint64           `json:"gc_cycles"`
	GCCPUSeconds  float64          `json:"gc_cpu_seconds"`
	PeakRSSBytes  int64            `json:"peak_rss_bytes"`
	FinalRSSBytes int64            `json:"final_rss_bytes"`
	Result        map[string]int64 `json:"result"`
	Figures       []Figure         `json:"figures,omitempty"`
	Notes         []string         `json:"notes,omitempty"`
}

// A Figure is a measurement that only some workloads have.
type Figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`

	// IsChange marks a difference, which may be negative, so that a ratio would mean nothing.
	IsChange bool `json:"is_change,omitempty"`
}

// A Run is a variant's link to whoever measures it. The clock runs from the
// start. One goroutine calls it at a time.
type Run struct {
	Config
	outcome  Outcome
	progress func(done float64)
	since    reading // zero while paused
}

// Measure runs v in this process. progress, which may be nil, is told what
// share of the work is done.
func (w Workload) Measure(v Variant, c Config, progress func(done float64)) (Outcome, error) {
	r := &Run{Config: c, progress: progress}
	r.outcome = Outcome{Workload: w.Name, Variant: v.Name, Packages: v.Packages, Result: map[string]int64{}}
	r.Resume()
	if err := v.Run(r); err != nil {
		return Outcome{}, fmt.Errorf("%s on %s: %w", w.Name, v.Name, err)
	}
	r.Finish()
	r.outcome.PeakRSSBytes = max(meminfo.Read().PeakRSS, r.outcome.FinalRSSBytes)
	return r.outcome, nil
}

// Pause stops counting time and collections, for setting up or waiting.
func (r *Run) Pause() {
	if r.since.at.IsZero() {
		return
	}
	now := read()
	r.outcome.Seconds += now.at.Sub(r.since.at).Seconds()
	r.outcome.GCCycles += now.gcCycles - r.since.gcCycles
	r.outcome.GCCPUSeconds += now.gcCPUSeconds - r.since.gcCPUSeconds
	r.since = reading{}
}

// Resume undoes Pause.
func (r *Run) Resume() { r.since = read() }

// Finish pauses and takes the final RSS. A variant calls it before it tears down
// what a real program would keep; otherwise its return does.
func (r *Run) Finish() {
	r.Pause()
	if r.outcome.FinalRSSBytes == 0 {
		r.outcome.FinalRSSBytes = meminfo.Read().RSS
	}
}

// Progress reports that done of total steps are over. Call it some hundred
// times a run, not in the innermost loop.
func (r *Run) Progress(done, total int) {
	if r.progress != nil {
		r.progress(float64(done) / float64(total))
	}
}

// Result records a value on which all variants must agree.
func (r *Run) Result(name string, value int64) { r.outcome.Result[name] = value }

// Figure records a measurement that may differ between variants.
func (r *Run) Figure(name string, value float64, unit string) {
	r.outcome.Figures = append(r.outcome.Figures, Figure{Name: name, Value: value, Unit: unit})
}

// Change is Figure for a difference, which may be negative.
func (r *Run) Change(name string, value float64, unit string) {
	r.outcome.Figures = append(r.outcome.Figures, Figure{Name: name, Value: value, Unit: unit, IsChange: true})
}

// Note records something that the user should know about the input.
func (r *Run) Note(format string, args ...any) {
	r.outcome.Notes = append(r.outcome.Notes, fmt.Sprintf(format, args...))
}

type reading struct {
	at           time.Time
	gcCycles     uint64
	gcCPUSeconds float64
}

func read() reading {
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/cpu/classes/gc/total:cpu-seconds"}}
	metrics.Read(samples)
	return reading{time.Now(), samples[0].Value.Uint64(), samples[1].Value.Float64()}
}
