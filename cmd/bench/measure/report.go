package measure

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// A Report collects the notes and tables of one case as Markdown.
type Report struct {
	Suite   string
	Rounds  int
	Sides   *regexp.Regexp // which sides Compare runs
	OtherGo *Toolchain     // nil if plain Go runs on one version
	Curves  Curves

	plainGo []string // the sides that run on OtherGo too
	program string   // what Child starts in place of this program

	text strings.Builder
}

// Note adds a paragraph.
func (r *Report) Note(format string, args ...any) {
	fmt.Fprintf(&r.text, format+"\n\n", args...)
}

// Table adds a table of any cells.
func (r *Report) Table(header []string, rows [][]string) {
	r.text.WriteString(tableRow(header) + "|---|" + strings.Repeat("--:|", len(header)-1) + "\n")
	for _, row := range rows {
		r.text.WriteString(tableRow(row))
	}
	r.text.WriteString("\n")
}

func tableRow(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// A Ratio is a row that divides the best figures of one side by those of another.
type Ratio struct{ side, peer string }

// Over returns the ratio of side's costs to peer's.
func Over(side, peer string) Ratio { return Ratio{side, peer} }

// RatioSign stands between the sides in the name of a ratio's row.
const RatioSign = " ÷ "

// Show adds a table with a row for each side that has a figure in any column, and then one
// for each ratio whose sides both ran.
func (r *Report) Show(columns []Column, ratios ...Ratio) {
	header, sides := []string{"Side"}, []string{}
	for _, c := range columns {
		header = append(header, c.Title)
		for _, f := range c.Figures {
			if !slices.Contains(sides, f.Name) {
				sides = append(sides, f.Name)
			}
		}
	}
	var rows [][]string
	addRow := func(name string, cell func(Column) string) {
		row := []string{name}
		for _, c := range columns {
			row = append(row, cell(c))
		}
		rows = append(rows, row)
	}
	for _, side := range sides {
		addRow(side, func(c Column) string { return figureCell(c.Of(side)) })
	}
	for _, ratio := range ratios {
		if slices.Contains(sides, ratio.side) && slices.Contains(sides, ratio.peer) {
			addRow("**"+ratio.side+RatioSign+ratio.peer+"**", func(c Column) string { return ratioCell(c.Of(ratio.side).Best / c.Of(ratio.peer).Best) })
		}
	}
	r.Table(header, rows)
}

// notableSpread is how far above the best round the median must be for a cell to show it.
const notableSpread = 0.05

func figureCell(f Figure) string {
	switch {
	case math.IsNaN(f.Best):
		return ""
	case f.Median-f.Best > notableSpread*math.Abs(f.Best):
		return Number(f.Best) + " (" + Number(f.Median) + ")"
	}
	return Number(f.Best)
}

func ratioCell(ratio float64) string {
	switch {
	case math.IsNaN(ratio) || math.IsInf(ratio, 0):
		return ""
	case ratio <= 0 || ratio >= 1:
		return Number(ratio)
	case ratio < 0.1:
		return "1/" + Number(1/ratio)
	}
	return fmt.Sprintf("%.3f", ratio)
}

// Markdown returns what has been added.
func (r *Report) Markdown() string { return r.text.String() }

// Number formats v with about three significant digits.
func Number(v float64) string { return workload.FormatNumber(v) }
