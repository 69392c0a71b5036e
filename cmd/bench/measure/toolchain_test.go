package measure

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestTargetsAreJudgedByTheFasterToolchain(t *testing.T) {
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
		}).Figures(Millis)
		if got := times.Of("go"); got.Best != 10 || got.Worst != 20 || runs["go "+faster] != Rounds || runs["ours "] != Rounds || len(runs) != 3 {
			t.Errorf("with %q faster, got %v after %v", faster, got, runs)
		}
		if page := r.Markdown(); !strings.Contains(page, "go9") || !strings.Contains(page, "10 (5)") || !strings.Contains(page, "20 (2)") {
			t.Errorf("the page says:\n%s", page)
		}
	}
}

func TestEverySideRunsOnEachToolchain(t *testing.T) {
	r := &Report{Rounds: 1, Sides: regexp.MustCompile(""), OtherGo: &Toolchain{Version: "go9", Program: "other"}}
	var runs []string
	r.OnEachToolchain(func(version string) {
		r.Interleave([]string{"go", "ours"}, func(side string) Values {
			runs = append(runs, version+" "+side+" "+r.program)
			return nil
		})
	})
	want := []string{runtime.Version() + " go ", runtime.Version() + " ours ", "go9 go other", "go9 ours other"}
	if !slices.Equal(runs, want) || r.program != "" {
		t.Errorf("got %q and then the program %q, want %q", runs, r.program, want)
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
