//go:build kubernetes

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
			{Name: "informer", Run: typedInformerCase, OnRequest: true},
			{Name: "dynamic-informer", Run: dynamicInformerCase, OnRequest: true},
			{Name: "then-frozen", Run: thenFrozenCase, OnRequest: true},
		},
		Children: map[string]func([]string) measure.Values{
			"pods": podsChild, "unrelated": unrelatedChild, "informer": informerChild, "then-frozen": thenFrozenChild,
		},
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

func podsRound(r *measure.Report, args ...string) func(side string) measure.Values {
	return func(side string) measure.Values { return r.Child("pods", append([]string{side}, args...)...) }
}

var gains = []measure.Ratio{measure.Over(Interned, Plain), measure.Over(Both, Plain)}

func memoryOfEach(s measure.Series) []measure.Column {
	return []measure.Column{s.Column("Live heap for each (B)", bytesEach), s.Column("Objects for each", objectsEach)}
}

func timedCase(r *measure.Report, form, count string) {
	s := r.Interleave(Sides, podsRound(r, RealPods(), form, count, "0"))
	transform := s.Column("Transform alone (µs)", treating).Only(Interned)
	r.Show(append(memoryOfEach(s), s.Column("Decoding, with any transform (µs)", decoding, treating),
		transform, transform.Over("Transform ÷ decoding", s.Column("", decoding))), gains...)
}

func typedCase(r *measure.Report) {
	r.Note("20,000 pods, each decoded from protobuf, passed to `Transform` and held. The table counts. A quarter are in workloads of 250 replicas, " +
		"a quarter of 30 and half of 5. Workloads differ in name, labels, owner, image tag and one variable. Pods differ in name, UID, times, node, " +
		"addresses, container IDs and the name of the token's volume, also inside their managed fields. They are made from the 58 pods of a real " +
		"cluster, in the test bundle of replicatedhq/sbctl at 40625c6 (Apache 2.0).")
	timedCase(r, "typed", "20000")
}

func unstructuredCase(r *measure.Report) {
	r.Note("5,000 such pods, decoded from JSON into `Unstructured`.")
	timedCase(r, "unstructured", "5000")
}

func changesCase(r *measure.Report) {
	r.Note("The 20,000 typed pods, after each has changed twice, in random order.")
	r.Show(memoryOfEach(r.InterleaveUntimed(Sides, podsRound(r, RealPods(), "typed", "20000", "2"))), gains...)
}

func exemplarCase(r *measure.Report) {
	r.Note("20,000 typed pods that are made from the exemplar pod of k8s.io/apiserver v0.37.4.")
	r.Show(memoryOfEach(r.InterleaveUntimed(Sides, podsRound(r, pods.ExemplarPath(), "typed", "20000", "0"))), gains...)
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
	r.Show(memoryOfEach(r.InterleaveUntimed([]string{Plain, Interned}, func(side string) measure.Values { return r.Child("unrelated", side) })), gains...)
}
