package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/internal/sys/vmem"
)

const (
	lines          = 10  // of RSS in a run
	roundsToJudge  = 100 // fewer are mostly warming up
	allowedGrowth  = 0.1
	allowedScatter = 8 * mib
)

// An rssLog has the RSS after each round, when only the lasting yard is open.
type rssLog struct {
	out      io.Writer
	start    time.Time
	duration time.Duration

	resting  []int64
	printed  int   // lines
	reported int   // rounds that those cover
	busiest  int64 // since the last line
}

func (l *rssLog) add(busy, resting int64) {
	l.resting, l.busiest = append(l.resting, resting), max(l.busiest, busy)
	if elapsed := time.Since(l.start); elapsed >= l.duration*time.Duration(l.printed+1)/lines {
		fmt.Fprintf(l.out, "%8v  round %5d  RSS: median %4d MiB between rounds, at most %4d MiB at their end\n",
			elapsed.Round(time.Second), len(l.resting), median(l.resting[l.reported:])/mib, l.busiest/mib)
		l.printed, l.reported, l.busiest = l.printed+1, len(l.resting), 0
	}
}

func (l *rssLog) judge() error {
	n := len(l.resting)
	if n < roundsToJudge || l.resting[0] == 0 || !vmem.IsMapped {
		fmt.Fprintf(l.out, "\nRSS is not judged: that needs %d rounds, real mappings and a figure from the OS\n", roundsToJudge)
		return nil
	}
	early, late, flat := trend(l.resting)
	figures := fmt.Sprintf("median %.1f MiB in the second quarter and %.1f MiB in the last", float64(early)/mib, float64(late)/mib)
	if !flat {
		return fmt.Errorf("RSS grows: %s", figures)
	}
	fmt.Fprintf(l.out, "\nRSS is flat: %s; peak %d MiB, and %d MiB with everything closed\n", figures, meminfo.Read().PeakRSS/mib, meminfo.Read().RSS/mib)
	return nil
}

// trend compares the second quarter of the figures with the last.
func trend(rss []int64) (early, late int64, flat bool) {
	n := len(rss)
	early, late = median(rss[n/4:n/2]), median(rss[n-n/4:])
	return early, late, float64(late-early) <= allowedGrowth*float64(early)+allowedScatter
}

func median(of []int64) int64 { return slices.Sorted(slices.Values(of))[len(of)/2] }
