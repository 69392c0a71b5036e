package repocheck

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"testing"
)

func TestTheManualHasTheLockOrder(t *testing.T) {
	ranks := regexp.MustCompile(`place\{(\d+), "(\w+)"`).FindAllStringSubmatch(readFile(t, root+"/internal/sys/invariant/rank.go"), -1)
	order := func(rank []string) int {
		n, _ := strconv.Atoi(rank[1]) // the pattern takes only digits
		return n
	}
	slices.SortFunc(ranks, func(a, b []string) int { return cmp.Compare(order(a), order(b)) })
	var want, got []string
	for _, rank := range ranks {
		want = append(want, "`"+rank[2]+"`")
	}
	for _, row := range regexp.MustCompile(`(?m)^\| (Outer|Inner) \|.*`).FindAllString(readFile(t, root+"/docs/architecture.md"), -1) {
		got = append(got, regexp.MustCompile("`\\w+`").FindAllString(row, -1)...)
	}
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("docs/architecture.md lists %v, and the code %v", got, want)
	}
}
