package mallocbench

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/cycle"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

func cycleChild(args []string) measure.Values {
	var plan cycle.Plan
	measure.Must(json.Unmarshal([]byte(args[1]), &plan))
	w := cycle.New("cycle", "", func(workload.Config) cycle.Plan { return plan })
	var mu sync.Mutex
	readings := measure.Values{}
	go func() {
		start := time.Now()
		for range time.Tick(readingInterval) {
			mu.Lock()
			readings[readingName(int(time.Since(start)/readingInterval))] = measure.MiB(meminfo.Read().RSS)
			mu.Unlock()
		}
	}()
	values := measure.WorkloadChild(w, workload.Config{})(args)
	mu.Lock()
	defer mu.Unlock()
	maps.Copy(values, readings)
	return values
}

// The child reads its RSS this often, for the plot.
const readingInterval = 100 * time.Millisecond

func readingName(i int) string { return fmt.Sprint("RSS at reading ", i) }

// curveOf returns seconds and MiB.
func curveOf(values measure.Values, plan cycle.Plan) (points [][2]float64) {
	total := time.Duration(values[measure.Millis])*time.Millisecond + time.Duration(plan.Rests)*plan.RestTime
	for i := range int(total / readingInterval) {
		if rss, ok := values[readingName(i)]; ok {
			points = append(points, [2]float64{(time.Duration(i) * readingInterval).Seconds(), math.Round(rss)})
		}
	}
	return points
}

// runCycles runs each side once, since the cycles of one process are its rounds.
func runCycles(r *measure.Report, sizes cycle.Sizes, cycles int) {
	const careful = "debug.FreeOSMemory"
	plan := cycle.Plan{Sizes: sizes, Peak: 2 << 30, Cycles: cycles, Rests: cycles, RestTime: 2 * time.Second}
	r.Note("Grow to %d MiB live in blocks of %d to %d B and free at random down to %d MiB, %d times in one process. The time is their mean. "+
		"RSS is read two seconds after each fall, with no call to `Trim`. The side `%s` calls that after each fall, which counts in its time, and makes three cycles without rests.",
		plan.Peak>>20, sizes.Least, sizes.Most, plan.Floor()>>20, cycles, careful)
	r.Rounds, r.Curves = 1, measure.Curves{}
	s := r.Interleave([]string{"go", workload.CarefulGo, "memyard"}, func(variant string) measure.Values {
		plan := plan
		if variant == workload.CarefulGo {
			plan.Cycles, plan.Rests = 3, 3 // each starts from the same RSS, so more would tell nothing
		}
		spec, err := json.Marshal(plan)
		measure.Must(err)
		values := r.Child("cycle", variant, string(spec))
		r.Curves[variant] = curveOf(values, plan)
		var falls []float64
		for fall := range plan.Cycles {
			falls = append(falls, values[cycle.FallFigure(fall+1)])
		}
		values["each"], values["least"], values["most"] = values[measure.Millis]/float64(plan.Cycles), slices.Min(falls), slices.Max(falls)
		return values
	}).Named("go", goMake).Named(workload.CarefulGo, careful).Named("memyard", oursZeroed)
	r.Show([]measure.Column{
		s.Column("A cycle (ms)", "each"), s.PeakRSS(), s.Column("Least RSS after a fall (MiB)", "least"), s.Column("Most RSS after a fall (MiB)", "most"),
	}, measure.Over(oursZeroed, goMake), measure.Over(oursZeroed, careful))
}

func cycleLarge(r *measure.Report) { runCycles(r, cycle.Large, 10) }
func cycleSmall(r *measure.Report) { runCycles(r, cycle.Small, 5) }
