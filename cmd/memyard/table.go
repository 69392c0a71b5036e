package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// printTable gives each variant a column. Every figure but a change is followed by its
// ratio to the first variant's. It ends with what was gained and lost.
func printTable(out io.Writer, w workload.Workload, outcomes []workload.Outcome) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s: %s\n ", w.Name, w.Summary)
	var columns [][]workload.Figure
	var rows []workload.Figure
	uses := []string{"\n  uses"}
	for _, o := range outcomes {
		fmt.Fprint(table, "\t", o.Variant)
		uses = append(uses, cmp.Or(o.Packages, "plain Go"))
		columns = append(columns, figuresOf(o))
		for _, f := range figuresOf(o) {
			if _, listed := valueOf(rows, f.Name); !listed {
				rows = append(rows, f)
			}
		}
	}
	fmt.Fprint(table, strings.Join(uses, "\t"))
	for _, row := range rows {
		fmt.Fprint(table, "\n  ", row.Name)
		base, _ := valueOf(columns[0], row.Name)
		for i, column := range columns {
			value, ok := valueOf(column, row.Name)
			cell := formatAmount(value, row.Unit)
			if !ok {
				cell = "-"
			} else if i > 0 && base > 0 && !row.IsChange {
				cell += " (" + formatRatio(value/base) + "x)"
			}
			fmt.Fprint(table, "\t", cell)
		}
	}
	fmt.Fprintf(table, "\n  results agree: %s\n", formatResult(outcomes[0].Result))
	for _, note := range outcomes[0].Notes {
		fmt.Fprintf(table, "  %s\n", note)
	}
	fmt.Fprintf(table, "\n%s\n", strings.Join(conclusions(outcomes), "\n"))
	return table.Flush()
}

// timeUnits are each a thousand times the one before.
var timeUnits = []string{"ns", "µs", "ms", "s"}

// formatAmount gives a time in the unit that leaves it one to three digits before the point.
func formatAmount(value float64, unit string) string {
	if i := slices.Index(timeUnits, unit); i >= 0 && value != 0 {
		for ; math.Abs(value) < 1 && i > 0; i-- {
			value *= 1000
		}
		for ; math.Abs(value) >= 999.5 && i < len(timeUnits)-1; i++ {
			value /= 1000
		}
		unit = timeUnits[i]
	}
	return strings.TrimSpace(workload.FormatNumber(value) + " " + unit)
}

// formatRatio keeps a small ratio from reading as zero.
func formatRatio(ratio float64) string {
	decimals := 2
	if ratio > 0 && ratio < 0.01 {
		decimals = 1 - int(math.Floor(math.Log10(ratio)))
	}
	return strconv.FormatFloat(ratio, 'f', decimals, 64)
}

const (
	timeRow     = "time"
	peakRSSRow  = "peak RSS"
	finalRSSRow = "final RSS"
)

func figuresOf(o workload.Outcome) []workload.Figure {
	figures := []workload.Figure{
		{Name: timeRow, Value: o.Seconds, Unit: "s"},
		{Name: "collections", Value: float64(o.GCCycles)},
		{Name: "collector CPU", Value: o.GCCPUSeconds * 1e3, Unit: "ms"},
	}
	if o.PeakRSSBytes > 0 { // not every OS tells
		figures = append(figures,
			workload.Figure{Name: peakRSSRow, Value: float64(o.PeakRSSBytes) / (1 << 20), Unit: "MiB"},
			workload.Figure{Name: finalRSSRow, Value: float64(o.FinalRSSBytes) / (1 << 20), Unit: "MiB"})
	}
	return append(figures, o.Figures...)
}

func valueOf(figures []workload.Figure, name string) (float64, bool) {
	for _, f := range figures {
		if f.Name == name {
			return f.Value, true
		}
	}
	return 0, false
}

func formatResult(result map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(result)) {
		parts = append(parts, fmt.Sprint(strings.ReplaceAll(name, "_", " "), " ", result[name]))
	}
	return strings.Join(parts, ", ")
}
