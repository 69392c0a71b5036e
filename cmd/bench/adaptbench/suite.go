// Package adaptbench tests and measures the adapters against the real Arrow and
// gRPC. No other package imports those libraries.
package adaptbench

import (
	"runtime"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

// Suite returns the benchmarks of packages arrowmem and grpcmem.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "adapters",
		Cases: []measure.Case{
			{Name: "arrow-buffers", Run: arrowBuffers},
			{Name: "arrow-batches", Run: arrowBatches},
			{Name: "grpc-buffers", Run: grpcBuffers},
			{Name: "grpc-calls", Run: grpcCalls},
		},
		Children: map[string]func([]string) measure.Values{
			"batches": batchesChild,
			"calls":   callsChild,
		},
	}
}

const nanos = "nanoseconds"

// measureProcess times run, which does ops operations, in a fresh process.
func measureProcess(ops int, run func()) measure.Values {
	cost := measure.NanosPerOp(ops, func(int) { run() })
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return measure.Values{
		nanos:              cost,
		measure.GCCycles:   float64(stats.NumGC),
		measure.PeakRSSMiB: measure.MiB(meminfo.Read().PeakRSS),
	}
}

func touch(b []byte) {
	for i := 0; i < len(b); i += 4 << 10 {
		b[i] = 1
	}
}
