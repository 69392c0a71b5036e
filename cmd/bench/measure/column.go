package measure

import (
	"math"
	"slices"
)

// A Figure sums up the rounds of one side.
type Figure struct {
	Name                string
	Best, Median, Worst float64
}

// Summarize returns the figure for the costs of one side's rounds.
func Summarize(name string, costs []float64) Figure {
	costs = slices.Sorted(slices.Values(costs))
	return Figure{name, costs[0], costs[len(costs)/2], costs[len(costs)-1]}
}

// A Column is one cost, for each side that has it. Its title ends with the unit.
type Column struct {
	Title   string
	Figures []Figure
}

// Of returns the figure of the named side, which is not a number if that side has none.
func (c Column) Of(name string) Figure {
	i := slices.IndexFunc(c.Figures, func(f Figure) bool { return f.Name == name })
	if i < 0 {
		return Figure{name, math.NaN(), math.NaN(), math.NaN()}
	}
	return c.Figures[i]
}

// Only leaves out all sides but one.
func (c Column) Only(name string) Column {
	c.Figures = slices.DeleteFunc(slices.Clone(c.Figures), func(f Figure) bool { return f.Name != name })
	return c
}

// Worst returns a column of each side's worst round.
func (c Column) Worst(title string) Column {
	return c.derive(title, func(f Figure) float64 { return f.Worst })
}

// Over returns a column of each side's best round, divided by its best in another column.
func (c Column) Over(title string, divisor Column) Column {
	return c.derive(title, func(f Figure) float64 { return f.Best / divisor.Of(f.Name).Best })
}

func (c Column) derive(title string, cost func(Figure) float64) Column {
	derived := Column{Title: title}
	for _, f := range c.Figures {
		derived.Figures = append(derived.Figures, Summarize(f.Name, []float64{cost(f)}))
	}
	return derived
}
