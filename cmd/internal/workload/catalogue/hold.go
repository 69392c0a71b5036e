package catalogue

import (
	"time"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/frozen"
)

// Names of the variants and of their figures.
const (
	Plain   = "go"
	Careful = workload.CarefulGo
	Frozen  = "memyard"

	Building = "building"
	Copying  = "frozen.Copy"
	Lookup   = "a lookup"
)

// Workload returns the job of holding the catalogue, which has 1,000,000 products when full.
func Workload() workload.Workload { return holding(300_000, 1_000_000) }

func holding(quick, full int) workload.Workload {
	variant := func(name, packages string) workload.Variant {
		return workload.Variant{Name: name, Packages: packages, Run: func(r *workload.Run) error { return hold(r, name, r.Size(quick, full)) }}
	}
	return workload.Workload{
		Name:     "catalogue",
		Summary:  "hold a map of products and look into it: as it is, and after frozen.Copy",
		Variants: []workload.Variant{variant(Plain, ""), variant(Careful, ""), variant(Frozen, "frozen")},
	}
}

func prepare(r *workload.Run, variant string, n int) (c Catalogue, err error) {
	r.Timed(Building, func() { c = Build(n, variant == Careful) })
	if variant == Frozen {
		r.Timed(Copying, func() { c, err = frozen.Copy(c, frozen.Options{Name: "catalogue"}) })
	}
	return c, err
}

func hold(r *workload.Run, variant string, n int) error {
	c, err := prepare(r, variant, n)
	if err != nil {
		return err
	}
	r.Progress(1, 2)
	r.MeasureHeld()
	r.Pause()
	skus := RandomSKUs(n, n, 2)
	r.Resume()
	start := time.Now()
	r.Result("checksum", c.Lookups(skus))
	r.Figure(Lookup, float64(time.Since(start).Nanoseconds())/float64(n), "ns")
	r.Finish()
	r.Result("products", int64(len(c)))
	return nil
}
