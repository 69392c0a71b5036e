// Plots draws the plots of docs/benchmarks from the figures that are recorded
// there, so that the two agree even after a run of one case.
// It is a program of its own to keep its fonts out of the memory figures.
package main

import (
	"bytes"
	"image/color"
	"log"
	"os"
	"path/filepath"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// Colours that are told apart with any common kind of colour blindness.
var (
	blue    = color.RGBA{0x00, 0x72, 0xb2, 0xff} // memyard
	orange  = color.RGBA{0xe6, 0x9f, 0x00, 0xff} // the others
	skyBlue = color.RGBA{0x56, 0xb4, 0xe9, 0xff} // memyard, used with care
	green   = color.RGBA{0x00, 0x9e, 0x73, 0xff} // careful Go
	grey    = color.Gray{0xdd}
)

var figures = []struct {
	file   string
	height vg.Length
	draw   func(*plot.Plot) error
}{
	{"speed.png", 10 * vg.Inch, drawSpeed},
	{"cycle-large.png", 3 * vg.Inch, drawCycle("cycle-large", "blocks of 64 KiB to 1 MiB")},
	{"cycle-small.png", 3 * vg.Inch, drawCycle("cycle-small", "blocks of 16 to 4096 B")},
	{"requests.png", 3 * vg.Inch, drawRequests},
}

func main() {
	log.SetFlags(0)
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	status := 0
	for _, figure := range figures {
		p := plot.New()
		p.Title.Padding, p.Legend.Top = 8, true
		err := figure.draw(p)
		if err == nil {
			err = save(p, figure.height, filepath.Join(measure.Dir, figure.file))
		}
		if err != nil {
			log.Printf("plots: %s: %v", figure.file, err)
			status = 1
		}
	}
	os.Exit(status)
}

// save writes pixels, since an SVG would be laid out for a font that readers may lack.
func save(p *plot.Plot, height vg.Length, path string) error {
	const margin = 10
	image := vgimg.NewWith(vgimg.UseWH(8*vg.Inch, height), vgimg.UseDPI(120))
	p.Draw(draw.Crop(draw.New(image), margin, -margin, margin, -margin))
	var png bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&png); err != nil {
		return err
	}
	return os.WriteFile(path, png.Bytes(), 0o666)
}
