package measure

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// A Report collects the tables and targets of one case as Markdown.
type Report struct {
	Suite   string
	Rounds  int
	Sides   *regexp.Regexp // which sides Compare runs
	OtherGo *Toolchain     // nil if plain Go runs on one version
	Curves  Curves

	plainGo []string // the sides that run on OtherGo too
	program string   // what Child starts in place of this program

	text    strings.Builder
	targets [][]string
}

// Note adds a paragraph.
func (r *Report) Note(format string, args ...any) {
	fmt.Fprintf(&r.text, format+"\n\n", args...)
}

// Table adds a table.
func (r *Report) Table(header []string, rows [][]string) {
	r.text.WriteString(table(header, rows))
}

// Show adds the table of figures that were measured without Compare.
func (r *Report) Show(title, unit string, figures Figures) {
	var rows [][]string
	for _, f := range figures {
		rows = append(rows, []string{f.Name, Number(f.Best), Number(f.Median), Number(f.Best) + " to " + Number(f.Worst)})
	}
	r.Table([]string{title + " (" + unit + ")", "Best", "Median", "Spread"}, rows)
}

// Faster records the target that ours is the given times faster than peer.
func (r *Report) Faster(what string, ours, peer Figure, times float64) {
	r.AtLeast(what+": times faster than "+peer.Name, peer.Best/ours.Best, times)
}

// Within records the target that ours costs at most the given times what peer does.
func (r *Report) Within(what string, ours, peer Figure, times float64) {
	r.AtMost(what+": cost over that of "+peer.Name, ours.Best/peer.Best, times)
}

// AtLeast records the target that got reaches want.
func (r *Report) AtLeast(what string, got, want float64) {
	r.target(what, "at least", got, want, got >= want)
}

// AtMost records the target that got stays within want.
func (r *Report) AtMost(what string, got, want float64) {
	r.target(what, "at most", got, want, got <= want)
}

func (r *Report) target(what, bound string, got, want float64, met bool) {
	verdict, measured := "**missed**", Number(got)
	switch {
	case met:
		verdict = "met"
	case math.IsNaN(got):
		verdict = "not measured"
	case math.Abs(got-want) < want/100:
		// Three digits could round a near miss to its bound.
		measured = strconv.FormatFloat(got, 'g', 5, 64)
	}
	r.targets = append(r.targets, []string{what, bound + " " + strconv.FormatFloat(want, 'f', -1, 64), measured, verdict})
}

// Markdown returns the tables, with the targets last.
func (r *Report) Markdown() string {
	if len(r.targets) == 0 {
		return r.text.String()
	}
	return r.text.String() + table([]string{"Target", "Bound", "Measured", "Verdict"}, r.targets)
}

// Number formats v with about three significant digits.
func Number(v float64) string { return workload.FormatNumber(v) }

func table(header []string, rows [][]string) string {
	lines := []string{"| " + strings.Join(header, " | ") + " |", "|---|" + strings.Repeat("--:|", len(header)-1)}
	for _, row := range rows {
		lines = append(lines, "| "+strings.Join(row, " | ")+" |")
	}
	return strings.Join(lines, "\n") + "\n\n"
}
