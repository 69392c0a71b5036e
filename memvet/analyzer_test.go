package memvet

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"
)

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("each run analyses all that the cases import, down to the runtime")
	}
}

func TestCases(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, result := range analysistest.Run(t, analysistest.TestData(), Analyzer, "./...") {
		for _, finding := range result.Action.Diagnostics {
			if _, advice, _ := strings.Cut(finding.Message, "; "); advice == "" {
				t.Errorf("%q does not say what to do", finding.Message)
			}
		}
	}
}

func TestCommand(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	tool := filepath.Join(t.TempDir(), "memvet.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", tool, "./cmd/memvet").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	run := func(t *testing.T, args ...string) (findings int) {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Env = "testdata", append(os.Environ(), "GOWORK="+filepath.Join(analysistest.TestData(), "go.work"))
		out, err := cmd.CombinedOutput()
		findings = strings.Count(string(out), ".go:")
		if (err == nil) != (findings == 0) {
			t.Fatalf("%d findings, but the command ended with %v\n%s", findings, err, out)
		}
		return findings
	}

	t.Run("under go vet", func(t *testing.T) {
		if findings := run(t, "go", "vet", "-vettool="+tool, "./scenario"); findings != 3 {
			t.Errorf("%d findings, want 3", findings)
		}
	})

	t.Run("alone, with suggested fixes", func(t *testing.T) {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("testdata/fixes")); err != nil {
			t.Fatal(err)
		}
		files := []string{filepath.Join(dir, "fixes.go"), filepath.Join(dir, "reader.go"), filepath.Join(dir, "paths.go")}
		if err := os.WriteFile(files[2], tooManyPathsAndALeak(), 0o666); err != nil {
			t.Fatal(err)
		}
		run(t, append([]string{tool, "-fix"}, files...)...)
		if findings := run(t, append([]string{tool}, files...)...); findings != 1 {
			t.Errorf("%d findings or errors are left, want only the leak that has no fix", findings)
		}
		fixed, _ := os.ReadFile(files[0])
		for _, want := range []string{
			"return len(b), bytes.Clone(b[:4])", `strings.Split(strings.Clone(a.CloneToString(line)), ",")`, "r.data = bytes.Clone(b)",
			"data: bytes.Clone(record)}", "byKey[string(key)] = bytes.Clone(value)", "h.Free(b) // want \"needs", "\tdefer c.Release()\n\tif _",
		} {
			if !strings.Contains(string(fixed), want) {
				t.Errorf("no %q in\n%s", want, fixed)
			}
		}
	})
}

// tooManyPathsAndALeak returns a file with a correct function that cannot be followed to its end, since
// each pair of equal conditions doubles the paths. A second function has a mistake.
func tooManyPathsAndALeak() []byte {
	var tests strings.Builder
	for i := range 60 {
		fmt.Fprintf(&tests, "if n&(1<<%d) != 0 { b[0]++ }\n", i)
	}
	return fmt.Appendf(nil, "package fixes\nimport %q\nfunc paths(n uint64) {\nb := malloc.Alloc(1)\n%s%smalloc.Free(b)\n}\n"+
		"func leak() { malloc.Alloc(1)[0]++ }\n", modulePath+"/malloc", &tests, &tests)
}
