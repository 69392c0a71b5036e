// Package workloadtest checks workloads in their own tests.
package workloadtest

import (
	"maps"
	"testing"

	"github.com/memyard/memyard/internal/tools/workload"
)

// Agree runs every variant of w in this process, fails the test unless they give
// the same result, and returns it.
func Agree(t *testing.T, w workload.Workload, c workload.Config) (result map[string]int64) {
	t.Helper()
	for _, v := range w.Variants {
		o, err := w.Measure(v, c, nil)
		if err != nil {
			t.Fatal(err)
		}
		if len(o.Result) == 0 || result != nil && !maps.Equal(result, o.Result) {
			t.Fatalf("%s gives %v, and the variants before it %v", v.Name, o.Result, result)
		}
		result = o.Result
	}
	return result
}
