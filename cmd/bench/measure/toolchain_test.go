package measure

import (
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestPlainGoRunsOnTheFasterToolchain(t *testing.T) {
	for _, faster := range []string{"", "other"} {
		r := &Report{Rounds: Rounds, Sides: regexp.MustCompile(""), OtherGo: &Toolchain{Version: "go9", Program: "other"}}
		r.OnBothToolchains("go", "absent")
		runs := map[string]int{}
		times := r.Interleave([]string{"go", "ours"}, func(side string) Values {
			runs[side+" "+r.program]++
			if r.program == faster {
				return Values{Millis: 10}
			}
			return Values{Millis: 20}
		}).Time()
		if got := times.Of("go"); got.Best != 10 || got.Worst != 20 || runs["go "+faster] != Rounds || runs["ours "] != Rounds || len(runs) != 3 {
			t.Errorf("with %q faster, got %v after %v", faster, got, runs)
		}
	}
}

func TestEverySideRunsOnTheOtherToolchain(t *testing.T) {
	r := &Report{Rounds: 1, Sides: regexp.MustCompile(""), OtherGo: &Toolchain{Version: "go9", Program: "other"}}
	runs := []string{r.OnOtherToolchain()}
	r.Interleave([]string{"go", "ours"}, func(side string) Values {
		runs = append(runs, side+" "+r.program)
		return nil
	})
	if want := []string{"go9", "go other", "ours other"}; !slices.Equal(runs, want) {
		t.Errorf("got %q, want %q", runs, want)
	}
}

func TestUntimedReportsAFailure(t *testing.T) {
	var ran atomic.Int32
	err := Attempt(func() {
		Untimed(5, func(i int) {
			if ran.Add(1); i == 2 {
				panic("job 2 broke")
			}
		})
	})
	if err == nil || !strings.Contains(err.Error(), "job 2 broke") || ran.Load() != 5 {
		t.Errorf("%d jobs ran, and gave %v", ran.Load(), err)
	}
}
