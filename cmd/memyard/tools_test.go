package main

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
)

func checkRun(t *testing.T, args []string, wantCode int, wantOut, wantErr string) {
	t.Helper()
	var stdout, stderr strings.Builder
	code := run(testWorkloads, args, &stdout, &stderr)
	matches := func(got, want string) bool { return strings.Contains(got, want) && (want != "" || got == "") }
	if code != wantCode || !matches(stdout.String(), wantOut) || !matches(stderr.String(), wantErr) {
		t.Errorf("%q exits with %d\nstdout: %s\nstderr: %s", args, code, &stdout, &stderr)
	}
}

func TestEveryCommandHasItsOwnHelp(t *testing.T) {
	for _, s := range subcommands(testWorkloads) {
		checkRun(t, []string{"help"}, 0, s.summary, "")
		checkRun(t, nil, exitUsage, "", s.name)
		for _, args := range [][]string{{"help", s.name}, {s.name, "-h"}, {s.name, "word", "--help"}} {
			checkRun(t, args, 0, "Usage: memyard "+s.name, "")
			checkRun(t, args, 0, s.help, "")
		}
	}
	checkRun(t, []string{"help", "replace-z"}, 0, "  -n\t", "")
}

func TestUsageErrorsAreShortAndSuggestAName(t *testing.T) {
	for line, want := range map[string]string{
		"advice x":          `unknown command "advice"; did you mean "advise"?`,
		"help cmopare":      `unknown command "cmopare"; did you mean "compare"?`,
		"replace":           `unknown command "replace"; did you mean "replace-z"?`,
		"frobnicate":        `unknown command "frobnicate"`,
		"compare catalog":   `unknown workload "catalog"; did you mean "catalogue"?`,
		"compare doc":       `unknown workload "doc"; did you mean "documents"?`,
		"compare --jsno":    `unknown flag "-jsno"; did you mean "-json"?`,
		"compare list -dir": "flag needs an argument: -dir",
		"version 2":         `version takes no argument such as "2"`,
	} {
		var stdout, stderr strings.Builder
		code := run(testWorkloads, strings.Fields(line), &stdout, &stderr)
		if lines := strings.Split(strings.TrimSpace(stderr.String()), "\n"); code != exitUsage || stdout.Len() > 0 ||
			len(lines) != 2 || lines[0] != "memyard: "+want || !strings.Contains(lines[1], "memyard help") {
			t.Errorf("%s exits with %d and prints %s%s", line, code, &stdout, &stderr)
		}
	}
}

func TestVersion(t *testing.T) {
	for _, word := range []string{"version", "--version"} {
		checkRun(t, []string{word}, 0, " "+runtime.Version()+" "+runtime.GOOS, "")
	}
}

func TestTheSampleModuleIsOnlyADefault(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	w := workload.Workload{Name: "job", SampleModule: "example.com/absent@v1.0.0"}
	var stderr strings.Builder
	if c := (request{config: workload.Config{Dir: "mine"}}).configFor(t.Context(), w, &stderr); c.Dir != "mine" || stderr.Len() > 0 {
		t.Errorf("got %q, with %s", c.Dir, &stderr)
	}
	if c := (request{}).configFor(t.Context(), w, &stderr); filepath.Base(c.Dir) != "src" || !strings.Contains(stderr.String(), "cannot fetch example.com/absent") {
		t.Errorf("got %q, with %s", c.Dir, &stderr)
	}
}

func TestAdviseCommandLines(t *testing.T) {
	const profiles = "../internal/advise/testdata/"
	checkRun(t, []string{"advise", profiles + "catalogue.heap.pprof", profiles + "catalogue.cpu.pprof"}, 0, "Use: frozen", "")
	checkRun(t, []string{"advise"}, exitUsage, "", "needs a CPU profile")
	checkRun(t, []string{"advise", "-top", "main.go"}, exitUsage, "", "-top")
	checkRun(t, []string{"advise", "--", "-top"}, exitFailed, "", "memyard: -top: ")
	checkRun(t, []string{"advise", "main.go"}, exitFailed, "", "main.go: this is text")
}

func TestReplaceZCommandLines(t *testing.T) {
	checkRun(t, []string{"replace-z", "."}, exitUsage, "", "takes no argument")
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("there is no go command")
	}
	t.Chdir(t.TempDir())
	t.Setenv("GOWORK", "off")
	checkRun(t, []string{"replace-z"}, exitFailed, "", "no go.mod")
	checkRun(t, []string{"replace-z", "-n"}, exitFailed, "", "no go.mod")
}
