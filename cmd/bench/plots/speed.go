package main

import (
	"fmt"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// longestBar keeps a gain of a thousand times from squeezing the other bars. Its label
// still has the whole figure.
const longestBar = 8

func drawSpeed(p *plot.Plot) error {
	var names []string
	var ends plotter.XYLabels
	for _, c := range slices.Backward(comparisons) {
		recorded, err := c.read()
		if err != nil {
			return err
		}
		alternative, times, err := c.gain(recorded)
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
		names = append(names, c.ours+": "+c.job)
		ends.XYs, ends.Labels = append(ends.XYs, plotter.XY{X: max(x, 1), Y: y}), append(ends.Labels, measure.Number(times)+"× "+alternative)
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
	p.Title.Text = "Times as fast as the fastest alternative measured, which is named beside each bar"
	p.X.Scale, p.X.Min, p.X.Max = plot.LogScale{}, min(p.X.Min, 0.5), longestBar*8 // with room for the labels
	p.X.Tick.Marker = ticksAt(0.125, 0.25, 0.5, 1, 2, 4, 8)
	p.Y.Min, p.Y.Max = -0.6, float64(len(names))-0.4
	return nil
}

func ticksAt(values ...float64) (ticks plot.ConstantTicks) {
	for _, v := range values {
		ticks = append(ticks, plot.Tick{Value: v, Label: fmt.Sprintf("%.7g", v)})
	}
	return ticks
}
