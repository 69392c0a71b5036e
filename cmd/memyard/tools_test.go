package main

import (
	"os/exec"
	"strings"
	"testing"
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

func TestUsageCoversEveryCommand(t *testing.T) {
	for _, line := range []string{"memyard advise PROFILE...", "memyard compare [flags]", "memyard replace-z"} {
		for _, args := range [][]string{{"help"}, {"advise", "-h"}, {"advise", "file", "--help"}, {"replace-z", "-h"}} {
			checkRun(t, args, 0, line, "")
		}
		checkRun(t, nil, exitUsage, "", line)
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
}
