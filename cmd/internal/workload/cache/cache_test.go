package cache

import (
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
)

func TestVariantsServeTheSameValues(t *testing.T) {
	w := ofSize(func(workload.Config) size { return size{requests: 40_000, maxBytes: 1 << 20} })
	if got := workloadtest.Agree(t, w, workload.Config{})["requests"]; got != 40_000 {
		t.Errorf("%d requests were served", got)
	}
}
