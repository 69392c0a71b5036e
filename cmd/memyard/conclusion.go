package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/catalogue"
	"github.com/memyard/memyard/cmd/internal/workload/requests"
)

// costs are the rows that a conclusion covers, with the words for each. Less is better in all of them.
var costs = []struct{ row, words string }{
	{workload.LiveHeap, "live Go heap"},
	{workload.HeldRSS, "RSS at rest"},
	{finalRSSRow, "final RSS"},
	{peakRSSRow, "peak RSS"},
	{workload.Collection, "time per collection"},
	{catalogue.P99, "p99 latency"},
	{requests.P99, "p99 latency"},
	{timeRow, "time in all"},
}

// leastChange is the smallest difference that one run can be trusted to show.
const leastChange = 0.05

// conclusions say what the variant "memyard" gained and lost against careful Go, if there is such a
// variant, and last against the obvious code.
func conclusions(outcomes []workload.Outcome) (sentences []string) {
	named := func(variant string) int {
		return slices.IndexFunc(outcomes, func(o workload.Outcome) bool { return o.Variant == variant })
	}
	ours := outcomes[named("memyard")]
	if careful := named(workload.CarefulGo); careful >= 0 {
		sentences = append(sentences, conclusion(ours, outcomes[careful], "careful Go"))
	}
	return append(sentences, conclusion(ours, outcomes[0], "plain Go"))
}

func conclusion(ours, theirs workload.Outcome, them string) string {
	var gains, losses []string
	_, hasRest := valueOf(ours.Figures, workload.HeldRSS)
	for _, cost := range costs {
		value, ok := valueOf(figuresOf(ours), cost.row)
		base, _ := valueOf(figuresOf(theirs), cost.row)
		if !ok || base <= 0 || cost.row == finalRSSRow && hasRest { // which says the same
			continue
		}
		switch ratio := value / base; {
		case ratio <= 1-leastChange:
			gains = append(gains, fmt.Sprintf("%.0f%% less %s", min(100*(1-ratio), 99), cost.words))
		case ratio >= 1+leastChange:
			losses = append(losses, fmt.Sprintf("%.0f%% more %s", 100*(ratio-1), cost.words))
		}
	}
	start := "Against " + them + ", memyard "
	switch {
	case gains == nil && losses == nil:
		return start + "made no clear difference."
	case gains == nil:
		return start + "gained nothing, and took " + listed(losses) + "."
	case losses == nil:
		return start + "took " + listed(gains) + "."
	}
	return start + "took " + listed(gains) + ", but " + listed(losses) + "."
}

func listed(items []string) string {
	last := len(items) - 1
	if last == 0 {
		return items[0]
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}
