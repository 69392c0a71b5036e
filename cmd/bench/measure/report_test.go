package measure

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func TestATableHasFiguresAndRatios(t *testing.T) {
	r := &Report{Rounds: 3, Sides: regexp.MustCompile("")}
	slowdown := 0.0
	s := r.Interleave([]string{"go", "memyard"}, func(side string) Values {
		if side == "memyard" {
			return Values{"build": 100, "copy": 50, "heap": 43, "pause": 2}
		}
		slowdown += 10
		return Values{"build": 90 + slowdown, "heap": 100 + slowdown/10, "pause": 600}
	}).Named("memyard", "ours")
	build := s.Column("Build", "build")
	r.Show([]Column{
		s.Column("All", "build", "copy"), s.Column("Heap", "heap"), s.Column("Pause", "pause"),
		s.Column("Copy", "copy").Over("Share", build), build.Only("go").Worst("Worst"),
	}, Over("ours", "go"), Over("ours", "one that did not run"))
	const want = `| Side | All | Heap | Pause | Share | Worst |
|---|--:|--:|--:|--:|--:|
| go | 100 (110) | 101 | 600 |  | 120 |
| ours | 150 | 43 | 2 | 0.50 |  |
| **ours ÷ go** | 1.50 | 0.426 | 1/300 |  |  |

`
	if got := r.Markdown(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestUntimedRoundsStayWithTheirSides(t *testing.T) {
	r := &Report{Rounds: Rounds, Sides: regexp.MustCompile("a")}
	c := r.InterleaveUntimed([]string{"a", "b", "aaa"}, func(side string) Values { return Values{"n": float64(len(side))} }).Column("", "n")
	if len(c.Figures) != 2 || c.Of("a") != (Figure{"a", 1, 1, 1}) || c.Of("aaa") != (Figure{"aaa", 3, 3, 3}) {
		t.Errorf("got %v", c)
	}
}

func TestTheMachineIsRecordedOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "overview.md")
	Must(os.WriteFile(path, []byte("Before.\n\nMeasured on an abacus.\n\nAfter.\n"), 0o666))
	Must(RecordMachine(path, &Toolchain{Version: "go9"}))
	page, err := os.ReadFile(path)
	Must(err)
	want := `^Before\.\n\nMeasured on .*` + regexp.QuoteMeta(runtime.Version()) + `.*go9.*\n\nAfter\.\n$`
	if !regexp.MustCompile(want).Match(page) || strings.Contains(string(page), "abacus") {
		t.Errorf("the page says:\n%s", page)
	}
	Must(os.WriteFile(path, []byte("No such line.\n"), 0o666))
	if RecordMachine(path, nil) == nil {
		t.Error("a page without the line went unnoticed")
	}
}
