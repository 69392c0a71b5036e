//go:build kubernetes

package internbench

import (
	"fmt"
	"reflect"
	"runtime"
	"strconv"

	"github.com/memyard/memyard/cmd/bench/internbench/pods"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

const (
	copyAlone      = "Copy alone"
	internThenCopy = "intern, then Copy"
)

// thenFrozenChild takes a side, a file of pods, a form and a count.
func thenFrozenChild(args []string) measure.Values {
	count, err := strconv.Atoi(args[3])
	measure.Must(err)
	cluster, form := pods.Read(args[1], count), forms[args[2]]
	decoded := func(i int) any {
		wire, err := form.encode(cluster.Pod(i, 0))
		measure.Must(err)
		return form.decode(wire)
	}
	transform := Transform(map[string]string{copyAlone: Plain, internThenCopy: Interned}[args[0]])
	before, held := liveHeap(), make([]any, count)
	for i := range held {
		held[i], err = transform(decoded(i))
		measure.Must(err)
	}
	held, err = frozen.Copy(held, frozen.Options{})
	measure.Must(err)
	peak, after := meminfo.Read().PeakRSS, liveHeap()
	runtime.KeepAlive(transform) // the table counts
	for i := 0; i < count; i += 7 {
		if !reflect.DeepEqual(held[i], decoded(i)) {
			panic(fmt.Errorf("pod %d has changed", i))
		}
	}
	return measure.Values{liveMiB: measure.MiB(int64(after.HeapAlloc - before.HeapAlloc)), measure.PeakRSSMiB: measure.MiB(peak)}
}

func thenFrozenCase(r *measure.Report) {
	r.Note("The 20,000 typed pods, or the 5,000 unstructured ones, are loaded and then frozen as one slice. " +
		"The peak is that of the whole process, and the live heap includes the table.")
	var columns []measure.Column
	for _, c := range []struct{ form, count string }{{"typed", "20000"}, {"unstructured", "5000"}} {
		s := r.Interleave([]string{copyAlone, internThenCopy}, func(side string) measure.Values {
			return r.Child("then-frozen", side, RealPods(), c.form, c.count)
		})
		columns = append(columns, s.Column("Peak RSS, "+c.form+" (MiB)", measure.PeakRSSMiB), s.Column("Live heap, "+c.form+" (MiB)", liveMiB))
	}
	r.Show(columns, measure.Over(internThenCopy, copyAlone))
}
