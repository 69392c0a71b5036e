package list

import (
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
)

func TestEveryNodeIsVisited(t *testing.T) {
	if sum := workloadtest.Agree(t, ofLength(5000), workload.Config{})["sum"]; sum != rounds*4999*5000/2 {
		t.Errorf("the sum is %d", sum)
	}
}
