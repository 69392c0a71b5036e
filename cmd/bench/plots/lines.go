package main

import (
	"encoding/json"
	"fmt"
	"image/color"
	"math"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
)

func drawCycle(section, blocks string) func(*plot.Plot) error {
	return func(p *plot.Plot) error {
		data, err := os.ReadFile(measure.CurvesPath(measure.Dir, "malloc", section))
		if err != nil {
			return err
		}
		var curves measure.Curves
		if err := json.Unmarshal(data, &curves); err != nil {
			return err
		}
		points := func(variant string) (xys plotter.XYs) {
			for _, point := range curves[variant] {
				xys = append(xys, plotter.XY{X: point[0], Y: point[1]})
			}
			return xys
		}
		addGrid(p)
		addLine(p, "Go heap", orange, points("go"))
		if careful := points(workload.CarefulGo); careful != nil {
			addLine(p, "Go heap with FreeOSMemory, and no rests", green, careful)
		}
		addLine(p, "malloc.Heap", blue, points("memyard"))
		p.Title.Text = "cycle: up to 2 GiB live and down to 128 MiB, " + blocks
		p.X.Label.Text, p.Y.Label.Text = "seconds", "RSS (MiB)"
		p.X.Min, p.Y.Min, p.Y.Max = 0, 0, p.Y.Max*1.25 // with room for the legend
		p.Y.Tick.Marker = ticksAt(0, 1024, 2048, 3072, 4096)
		return nil
	}
}

func drawRequests(p *plot.Plot) error {
	percentiles := []string{"p50", "p90", "p99", "p99.9", "Maximum"}
	addGrid(p)
	for _, side := range []struct {
		name   string
		colour color.Color
	}{{"plain Go", orange}, {"careful Go", green}, {"arena.Pool", blue}, {"arena.Pool, careful", skyBlue}} {
		var points plotter.XYs
		for i, percentile := range percentiles {
			source := column{"arena", "requests", percentile + " ("}
			recorded, err := source.read()
			if err != nil {
				return err
			}
			micros := recorded.Of(side.name).Best
			if math.IsNaN(micros) {
				return fmt.Errorf("%v has no side %q", source, side.name)
			}
			points = append(points, plotter.XY{X: float64(i), Y: micros})
		}
		addLine(p, side.name, side.colour, points)
	}
	p.NominalX(percentiles...)
	p.Title.Text, p.Y.Label.Text, p.Legend.Left = "requests: latency, called directly", "µs", true
	p.Y.Scale, p.Y.Min, p.Y.Tick.Marker = plot.LogScale{}, 1, ticksAt(1, 10, 100, 1e3, 1e4, 1e5, 1e6)
	return nil
}

func addLine(p *plot.Plot, name string, colour color.Color, points plotter.XYs) {
	line := &plotter.Line{XYs: points}
	line.Width, line.Color = 1.5, colour
	p.Add(line)
	p.Legend.Add(name, line)
}

func addGrid(p *plot.Plot) {
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, grey
	p.Add(grid)
}
