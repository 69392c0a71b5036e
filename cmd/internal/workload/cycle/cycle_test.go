package cycle

import (
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
)

func TestFallsToTheFloor(t *testing.T) {
	for _, sizes := range []Sizes{Large, Small} {
		plan := Plan{Sizes: sizes, Peak: 32 << 20, Cycles: 2, Rests: 1}
		w := New("cycle", "", func(workload.Config) Plan { return plan })
		if live := workloadtest.Agree(t, w, workload.Config{})["live_bytes"]; live > plan.Floor() || live <= plan.Floor()-int64(sizes.Most) {
			t.Errorf("%d bytes are live, with a floor of %d", live, plan.Floor())
		}
	}
}
