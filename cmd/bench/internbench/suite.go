// Package internbench measures package intern on the objects that a Kubernetes controller keeps.
package internbench

import (
	"crypto/rand"
	"flag"
	mathrand "math/rand/v2"
	"runtime"
	"strconv"
	"time"

	"github.com/memyard/memyard/cmd/bench/internbench/pods"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/intern"
)

var realPods = flag.String("pods", "", "the `file` with pods in JSON Lines, for the cases of intern that start from real ones")

// RealPods returns the path that -pods gave.
func RealPods() string {
	if *realPods == "" {
		panic("this case needs -pods")
	}
	return *realPods
}

// Suite returns the benchmarks.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "intern",
		Cases: []measure.Case{
			{Name: "pods", Run: typedCase, OnRequest: true},
			{Name: "unstructured", Run: unstructuredCase, OnRequest: true},
			{Name: "changes", Run: changesCase, OnRequest: true},
			{Name: "exemplar", Run: exemplarCase},
			{Name: "nothing-in-common", Run: unrelatedCase},
		},
		Children: map[string]func([]string) measure.Values{"pods": podsChild, "unrelated": unrelatedChild},
	}
}

const (
	bytesEach   = "live heap for each"
	objectsEach = "objects for each"
	decoding    = "decoding"
	treating    = "treating"
)

func liveHeap() (stats runtime.MemStats) {
	runtime.GC()
	runtime.GC() // a sync.Pool keeps its entries through one
	runtime.ReadMemStats(&stats)
	return stats
}

func heldEach(count int, fill func()) measure.Values {
	before := liveHeap()
	fill()
	after := liveHeap()
	runtime.KeepAlive(fill) // with the table and the values
	return measure.Values{
		bytesEach:   float64(after.HeapAlloc-before.HeapAlloc) / float64(count),
		objectsEach: float64(after.HeapObjects-before.HeapObjects) / float64(count),
	}
}

// podsChild takes a side, a file of pods, a form, a count, and how often each pod changes.
func podsChild(args []string) measure.Values {
	count, err := strconv.Atoi(args[3])
	measure.Must(err)
	changes, err := strconv.Atoi(args[4])
	measure.Must(err)
	cluster, form, transform, held := pods.Read(args[1], count), forms[args[2]], Transform(args[0]), make([]any, count)
	var decodeTime, treatTime time.Duration
	receive := func(i, change int) {
		wire, err := form.encode(cluster.Pod(i, change))
		measure.Must(err)
		start := time.Now()
		object := form.decode(wire)
		decoded := time.Now()
		held[i], err = transform(object)
		decodeTime, treatTime = decodeTime+decoded.Sub(start), treatTime+time.Since(decoded)
		measure.Must(err)
	}
	values := heldEach(count, func() {
		for i := range count {
			receive(i, 0)
		}
		for change := range changes {
			for _, i := range mathrand.New(mathrand.NewPCG(1, uint64(change))).Perm(count) {
				receive(i, change+1)
			}
		}
	})
	calls := float64(count * (1 + changes))
	values[decoding], values[treating] = decodeTime.Seconds()*1e6/calls, treatTime.Seconds()*1e6/calls
	return values
}

// targets are bounds on intern's figures, over those of plain Go. A zero one is not judged.
type targets struct{ bytes, objects, time float64 }

func podsCase(r *measure.Report, want targets, sides []string, args ...string) {
	s := r.Interleave(sides, func(side string) measure.Values { return r.Child("pods", append([]string{side}, args...)...) })
	bytes, objects := s.Figures(bytesEach), s.Figures(objectsEach)
	r.Show(bytesEach+" pod", "B", bytes)
	r.Show(objectsEach+" pod", "count", objects)
	r.Within("Live heap", bytes.Of(Interned), bytes.Of(Plain), want.bytes)
	if want.objects > 0 {
		r.Within("Objects", objects.Of(Interned), objects.Of(Plain), want.objects)
	}
	if want.time > 0 {
		decode, treat := s.Figures(decoding).Of(Interned), s.Figures(treating).Of(Interned)
		decode.Name, treat.Name = decoding, "Transform"
		r.Show("time for each pod", "µs", measure.Figures{decode, treat})
		r.Within("Transform", treat, decode, want.time)
	}
}

func typedCase(r *measure.Report) {
	r.Note("20,000 pods, each decoded from protobuf and held. The table counts. A quarter are in workloads of 250 replicas, a quarter of 30 " +
		"and half of 5. Workloads differ in name, labels, owner, image tag and one variable. Pods differ in name, UID, times, node, addresses, " +
		"container IDs and the name of the token's volume, also inside their managed fields. They are made from the 58 pods of a real cluster, " +
		"in the test bundle of replicatedhq/sbctl at 40625c6 (Apache 2.0). Give those with `-pods`, as JSON Lines.")
	podsCase(r, targets{0.42, 0.17, 0.9}, Sides, RealPods(), "typed", "20000", "0")
}

func unstructuredCase(r *measure.Report) {
	r.Note("5,000 such pods, decoded from JSON into `Unstructured`.")
	podsCase(r, targets{bytes: 0.22, time: 0.7}, Sides, RealPods(), "unstructured", "5000", "0")
}

func changesCase(r *measure.Report) {
	r.Note("The 20,000 typed pods, after each has changed twice, in random order.")
	podsCase(r, targets{bytes: 0.45}, Sides, RealPods(), "typed", "20000", "2")
}

func exemplarCase(r *measure.Report) {
	r.Note("20,000 typed pods that are made from the exemplar pod of k8s.io/apiserver v0.37.4.")
	podsCase(r, targets{bytes: 0.33}, Sides, pods.ExemplarPath(), "typed", "20000", "0")
}

type record struct {
	ID, Text string
	Tags     []string
	Place    *[2]float64
	Fields   map[string]int64
}

func unrelatedChild(args []string) measure.Values {
	const count = 100_000
	table, held := intern.NewTable(intern.Options{}), make([]*record, count)
	return heldEach(count, func() {
		for i := range held {
			held[i] = &record{
				rand.Text(), rand.Text() + rand.Text(), []string{rand.Text(), rand.Text()},
				&[2]float64{mathrand.Float64(), mathrand.Float64()}, map[string]int64{rand.Text(): mathrand.Int64()},
			}
			if args[0] == Interned {
				held[i] = intern.Value(table, held[i])
			}
		}
	})
}

func unrelatedCase(r *measure.Report) {
	r.Note("100,000 records of random strings and numbers, each with a slice, a pointer and a map.")
	bytes := r.Interleave([]string{Plain, Interned}, func(side string) measure.Values { return r.Child("unrelated", side) }).Figures(bytesEach)
	r.Show(bytesEach+" record", "B", bytes)
	r.Within("Live heap", bytes.Of(Interned), bytes.Of(Plain), 1.05)
}
