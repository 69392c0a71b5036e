package sampler

import (
	"math/rand/v2"
	"testing"
)

func TestRecordsAgainstAByteMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var w Sampler
	var owners [600]float64 // by address; a record's weight serves as its name
	w.hasRecords.Store(true)
	for step := 1; step <= 5000; step++ {
		start, size, name := 1+random.IntN(500), 1+random.IntN(1<<random.IntN(7)), float64(step*random.IntN(2))
		if w.Forget(uintptr(start), size); name != 0 {
			w.records.insert(record{addr: uintptr(start), size: size, weight: name})
		}
		for i := range size {
			owners[start+i] = name
		}
		for addr, want := range owners {
			if r := w.records.at(uintptr(addr)); (r == nil) != (want == 0) || r != nil && r.weight != want {
				t.Fatalf("step %d: address %d has %+v, want %v", step, addr, r, want)
			}
		}
	}
}
