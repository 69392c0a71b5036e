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

func planOf(sizes cycle.Sizes, peak int64, cycles int) cycle.Plan {
	return cycle.Plan{Sizes: sizes, Peak: peak, Cycles: cycles, Rests: cycles, RestTime: 2 * time.Second}
}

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

var timeOverGo = map[cycle.Sizes]float64{cycle.Large: 0.8, cycle.Small: 1.2}

// runCycles runs the variants in one child process each, and returns the first one's RSS
// after each fall. It judges that variant's time by the one named "go", if there is one.
func runCycles(r *measure.Report, plan cycle.Plan, variants ...string) (ourFalls []float64) {
	r.Note("From %d MiB live down to %d MiB. RSS is read two seconds after each fall, with no call to Trim.", plan.Peak>>20, plan.Floor()>>20)
	if slices.Contains(variants, workload.CarefulGo) {
		r.Note("`%s` calls `debug.FreeOSMemory` after each fall, which counts in its time, and does not rest.", workload.CarefulGo)
	}
	var rows [][]string
	var times measure.Figures
	curves := measure.Curves{}
	for _, variant := range variants {
		plan := plan
		if variant == workload.CarefulGo {
			plan.Cycles, plan.Rests = 3, 3 // each starts from the same RSS, so more would tell nothing
		}
		spec, err := json.Marshal(plan)
		measure.Must(err)
		values := r.Child("cycle", variant, string(spec))
		if len(variants) > 1 {
			curves[variant], r.Curves = curveOf(values, plan), curves
		}
		var falls []float64
		for fall := 1; fall <= plan.Cycles; fall++ {
			falls = append(falls, values[cycle.FallFigure(fall)])
		}
		if ourFalls == nil {
			ourFalls = falls
		}
		millis := values[measure.Millis] / float64(plan.Cycles)
		times = append(times, measure.Summarize(variant, []float64{millis}))
		rows = append(rows, []string{
			variant, measure.Number(millis),
			measure.Number(values[measure.PeakRSSMiB]), fmt.Sprintf("%.0f", falls),
		})
	}
	r.Table([]string{"cycle", "Time of a cycle (ms)", "Peak RSS (MiB)", "RSS after each fall (MiB)"}, rows)
	if slices.Contains(variants, "go") {
		r.Within("a cycle, growing again after memory went back to the OS", times[0], times.Of("go"), timeOverGo[plan.Sizes])
	}
	return ourFalls
}

func holdsToFloor(r *measure.Report, plan cycle.Plan, falls []float64) {
	r.AtMost("highest RSS after a fall, less 16 MiB, over live", (slices.Max(falls)-16)/measure.MiB(plan.Floor()), 1.1)
}

func cycleLarge(r *measure.Report) {
	plan := planOf(cycle.Large, 2<<30, 10)
	falls := runCycles(r, plan, "memyard", "go", workload.CarefulGo)
	holdsToFloor(r, plan, falls)
	r.AtMost("drift: RSS after the tenth fall over that after the second", falls[9]/falls[1], 1.02)
}

func cycleSmall(r *measure.Report) {
	r.AtMost("highest RSS after a fall, in MiB", slices.Max(runCycles(r, planOf(cycle.Small, 2<<30, 5), "memyard", "go", workload.CarefulGo)), 600)
}

func cycle16GiB(r *measure.Report) {
	plan := planOf(cycle.Large, 16<<30, 2)
	holdsToFloor(r, plan, runCycles(r, plan, "memyard"))
}
