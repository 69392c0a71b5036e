package main

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// longestBar keeps a gain of a thousand times from squeezing the other bars. Its label
// still has the whole figure.
const longestBar = 16

// drawSpeed leaves out, with a message, a comparison whose section has not been recorded yet.
func drawSpeed(p *plot.Plot) error {
	var names []string
	var ends plotter.XYLabels
	for _, c := range slices.Backward(comparisons) {
		rows, err := c.firstColumn()
		if errors.Is(err, errNotRecorded) {
			log.Printf("plots: leaving out %q: %v", c.label, err)
			continue
		} else if err != nil {
			return err
		}
		alternative, times, err := c.judge(rows)
		if err != nil {
			return err
		}
		x, y := min(times, longestBar), float64(len(names))
		bar := &plotter.Line{XYs: plotter.XYs{{X: 1, Y: y}, {X: x, Y: y}}}
		bar.Width, bar.Color = 9, blue
		if times < 1 {
			bar.Color = orange
		}
		p.Add(bar)
		names = append(names, c.label+": "+shorten(alternative))
		ends.XYs, ends.Labels = append(ends.XYs, plotter.XY{X: max(x, 1), Y: y}), append(ends.Labels, measure.Number(times)+"×")
	}
	labels, err := plotter.NewLabels(ends)
	if err != nil {
		return err
	}
	labels.Offset = vg.Point{X: 4}
	for i := range labels.TextStyle {
		labels.TextStyle[i].Font, labels.TextStyle[i].YAlign = p.Y.Tick.Label.Font, text.YCenter
	}
	p.Add(labels)
	p.NominalY(names...)
	p.Title.Text = "Times faster than the fastest alternative measured, named after the colon"
	p.X.Scale, p.X.Min, p.X.Max = plot.LogScale{}, min(p.X.Min, 0.5), p.X.Max*1.8
	p.X.Tick.Marker = ticksAt(0.125, 0.25, 0.5, 1, 2, 4, 8, 16)
	p.Y.Min, p.Y.Max = -0.6, float64(len(names))-0.4
	return nil
}

// shorten drops the start of a name that leans on the row above it in its table.
func shorten(row string) string { return strings.TrimPrefix(row, "the same, with ") }

func ticksAt(values ...float64) (ticks plot.ConstantTicks) {
	for _, v := range values {
		ticks = append(ticks, plot.Tick{Value: v, Label: fmt.Sprintf("%.7g", v)})
	}
	return ticks
}
