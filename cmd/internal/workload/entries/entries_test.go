package entries

import (
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
)

func TestEveryVariantReadsWhatWasWritten(t *testing.T) {
	const count = 2*valuesInBlock + 1
	var random workload.Rand
	var want int64
	for range count / 5 {
		want += int64(random.Below(count))
	}
	if got := workloadtest.Agree(t, sized(count, count), workload.Config{})["checksum"]; got != want {
		t.Errorf("the values add up to %d, want %d", got, want)
	}
}
