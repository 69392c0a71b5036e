package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/memyard/memyard/internal/tools/workload"
)

// printTable gives each variant a column. Every cost is followed by its ratio to
// the first variant's.
func printTable(out io.Writer, w workload.Workload, outcomes []workload.Outcome) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s: %s\n ", w.Name, w.Summary)
	var columns [][]workload.Figure
	var rows []workload.Figure
	for _, o := range outcomes {
		fmt.Fprint(table, "\t", o.Variant)
		columns = append(columns, figuresOf(o))
		for _, f := range figuresOf(o) {
			if _, listed := valueOf(rows, f.Name); !listed {
				rows = append(rows, f)
			}
		}
	}
	for _, row := range rows {
		fmt.Fprint(table, "\n  ", row.Name)
		base, _ := valueOf(columns[0], row.Name)
		for i, column := range columns {
			value, ok := valueOf(column, row.Name)
			cell := strings.TrimSpace(workload.FormatNumber(value) + " " + row.Unit)
			if !ok {
				cell = "-"
			} else if i > 0 && base != 0 {
				cell += fmt.Sprintf(" (%.2fx)", value/base)
			}
			fmt.Fprint(table, "\t", cell)
		}
	}
	fmt.Fprintf(table, "\n  results agree: %s\n\n", formatResult(outcomes[0].Result))
	return table.Flush()
}

func figuresOf(o workload.Outcome) []workload.Figure {
	figures := []workload.Figure{
		{Name: "time", Value: o.Seconds, Unit: "s"},
		{Name: "collections", Value: float64(o.GCCycles)},
		{Name: "collector CPU", Value: o.GCCPUSeconds * 1e3, Unit: "ms"},
	}
	if o.PeakRSSBytes > 0 { // not every OS tells
		figures = append(figures,
			workload.Figure{Name: "peak RSS", Value: float64(o.PeakRSSBytes) / (1 << 20), Unit: "MiB"},
			workload.Figure{Name: "final RSS", Value: float64(o.FinalRSSBytes) / (1 << 20), Unit: "MiB"})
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
