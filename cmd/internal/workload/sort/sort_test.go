package sort

import (
	"bytes"
	"slices"
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
)

func TestVariantsAgree(t *testing.T) {
	const n = 100_000
	if result := workloadtest.Agree(t, sized(n, n), workload.Config{}); result["records"] != n {
		t.Errorf("the result is %v", result)
	}
}

func TestDigestNoticesOrder(t *testing.T) {
	for _, pattern := range []Pattern{Random, CommonPrefix, Ascending, Descending, AllEqual} {
		var asGiven, sorted Digest
		var list [][]byte
		for record := range Input(100, pattern) {
			asGiven.Add(record)
			list = append(list, bytes.Clone(record))
		}
		slices.SortFunc(list, bytes.Compare)
		for _, record := range list {
			sorted.Add(record)
		}
		if same := asGiven.Sum() == sorted.Sum(); same != (pattern == Ascending || pattern == AllEqual) {
			t.Errorf("%s: digests equal is %t", pattern, same)
		}
	}
}

func TestPrefixIndexBreaksTies(t *testing.T) {
	for _, pattern := range []Pattern{Random, CommonPrefix, AllEqual} {
		if !slices.EqualFunc(slices.Collect(WithPrefixIndex(500, Input(500, pattern))), WithSlices(500, Input(500, pattern)), bytes.Equal) {
			t.Errorf("%s: the order is wrong", pattern)
		}
	}
}
