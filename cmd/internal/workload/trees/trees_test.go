package trees

import (
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
)

func TestEveryVariantCountsEveryNode(t *testing.T) {
	const want = 1023 + 511 + 256*31 + 64*127 + 16*511
	if got := workloadtest.Agree(t, withDepths(8, 8), workload.Config{})["nodes"]; got != want {
		t.Errorf("counted %d nodes, want %d", got, want)
	}
}
