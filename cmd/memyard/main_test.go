package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/all"
)

func giving(answer int64) func(*workload.Run) error {
	return func(r *workload.Run) error {
		r.Result("answer", answer)
		r.Figure("score", float64(answer), "points")
		return nil
	}
}

func withMemyardVariant(name string, run func(*workload.Run) error) workload.Workload {
	return workload.Workload{Name: name, Variants: []workload.Variant{{Name: "go", Run: giving(1)}, {Name: "memyard", Run: run}}}
}

var testWorkloads = append(all.Workloads(),
	withMemyardVariant("agree", giving(1)),
	withMemyardVariant("disagree", giving(2)),
	withMemyardVariant("fail", func(*workload.Run) error { return errors.New("disk on fire") }),
	withMemyardVariant("hang", func(r *workload.Run) error {
		for range 6000 {
			r.Progress(1, 2)
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	}),
)

// The test binary stands in for the command, in its children too.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-test.") {
		os.Exit(run(testWorkloads, os.Args[1:], os.Stdout, os.Stderr))
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}

func TestCommandLines(t *testing.T) {
	for _, c := range []struct {
		args           []string
		code           int
		stdout, stderr string
	}{
		{nil, exitUsage, "", "no command"},
		{[]string{"race"}, exitUsage, "", `unknown command "race"`},
		{[]string{"compare", "-h"}, 0, "-full", ""},
		{[]string{"compare", "-fast"}, exitUsage, "", "-fast"},
		{[]string{"compare", "lst"}, exitUsage, "", `unknown workload "lst"`},
		{[]string{"compare", "agree", "index", "-dir", filepath.Join(t.TempDir(), "x")}, exitFailed, "", "does not exist"},
		{[]string{"compare", "AGREE"}, 0, "1 points (1.00x)", ""},
		{[]string{"compare", "agree", "disagree"}, exitFailed, "results agree: answer 1", "go has answer 1, but memyard has answer 2"},
		{[]string{"compare", "-json", "fail"}, exitFailed, "[]", "disk on fire"},
	} {
		var stdout, stderr strings.Builder
		code := run(testWorkloads, c.args, &stdout, &stderr)
		matches := func(got, want string) bool { return strings.Contains(got, want) && (want != "" || got == "") }
		if code != c.code || !matches(stdout.String(), c.stdout) || !matches(stderr.String(), c.stderr) {
			t.Errorf("%q exits with %d\nstdout: %s\nstderr: %s", c.args, code, &stdout, &stderr)
		}
	}
}

func TestIndexAsJSON(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's $HOME; 100%")
	if err := errors.Join(os.Mkdir(dir, 0o777), os.WriteFile(filepath.Join(dir, "f"), []byte("to be or not to be"), 0o666)); err != nil {
		t.Fatal(err)
	}
	var stdout, stderr bytes.Buffer
	if code := run(testWorkloads, []string{"compare", "-json", "-dir", dir, "index"}, &stdout, &stderr); code != 0 {
		t.Fatal(&stderr)
	}
	var got []struct {
		Workload, Variant string
		Seconds           float64
		GCCycles          *int `json:"gc_cycles"`
		PeakRSSBytes      *int `json:"peak_rss_bytes"`
		Result            struct{ Words, Postings int }
	}
	if err := json.Unmarshal(stdout.Bytes(), &got); err != nil || len(got) != 2 {
		t.Fatalf("%v in %s", err, &stdout)
	}
	for i, o := range got {
		if o.Workload != "index" || o.Variant != []string{"go", "memyard"}[i] || o.GCCycles == nil || o.PeakRSSBytes == nil ||
			o.Result.Words != 4 || o.Result.Postings != 6 {
			t.Errorf("got %s", &stdout)
		}
	}
}

func TestInterruptKeepsFinishedResults(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent an interrupt")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "compare", "agree", "hang")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Contains(lines.Text(), "results agree") {
			time.Sleep(100 * time.Millisecond) // into the hanging child, most likely
			_ = cmd.Process.Signal(os.Interrupt)
		}
	}
	_ = cmd.Wait()
	if code := cmd.ProcessState.ExitCode(); code != exitInterrupted || stderr.String() != "memyard: interrupted\n" {
		t.Errorf("exit code %d, with %q", code, &stderr)
	}
}
