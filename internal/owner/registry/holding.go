package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Holding is the memory of one site. Unless every block is tracked, its figures
// are estimates from a sample.
type Holding struct {
	Site          *Site
	Bytes, Blocks int64
	Loans         int64 // arenas taken from a pool
}

// Add adds the figures of other.
func (h *Holding) Add(other Holding) {
	h.Bytes += other.Bytes
	h.Blocks += other.Blocks
	h.Loans += other.Loans
}

func (h Holding) amount() string {
	if h.Loans > 0 {
		return count(h.Loans, "arena") + " not put back"
	}
	return count(h.Bytes, "byte") + " in " + count(h.Blocks, "block")
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Describe lists what an owner holds by stack, the largest first.
func Describe(label string, holdings []Holding) string {
	// Merge sites whose stacks differ only inside this module: they print the same.
	byStack := map[string]Holding{}
	var total Holding
	for _, h := range holdings {
		total.Add(h)
		stack := h.Site.String()
		h.Add(byStack[stack])
		byStack[stack] = h
	}
	stacks := slices.SortedFunc(maps.Keys(byStack), func(x, y string) int {
		return cmp.Or(cmp.Compare(byStack[y].Bytes, byStack[x].Bytes), cmp.Compare(byStack[y].Loans, byStack[x].Loans), cmp.Compare(x, y))
	})
	var text strings.Builder
	fmt.Fprintf(&text, "%s has %s\n", label, total.amount())
	for _, stack := range stacks {
		fmt.Fprintf(&text, "%s, from\n%s", byStack[stack].amount(), stack)
	}
	return strings.TrimSuffix(text.String(), "\n")
}
