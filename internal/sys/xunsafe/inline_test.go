//go:build amd64 && !race && !purego

package xunsafe_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// The speed of the arenas and the slot map rests on what the compiler inlines. In
// the code for a user's call, only the runtime and slow paths may be called.
func TestFastPathsAreInlined(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	out, err := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-S", "./testdata/inline").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	usersFunction := regexp.MustCompile(`^\S+/testdata/inline\.(\w+) STEXT`)
	allowed := regexp.MustCompile(`^runtime\.|^fmt\.Errorf|Slow|\.findWithRoom|bump\.Grow\[|\.addName\(`)
	var function string
	seen := 0
	for line := range strings.Lines(string(out)) {
		if !strings.HasPrefix(line, "\t") {
			function = ""
			if m := usersFunction.FindStringSubmatch(line); m != nil {
				function = m[1]
				seen++
			}
		} else if _, callee, ok := strings.Cut(line, "\tCALL\t"); ok && function != "" && !allowed.MatchString(callee) {
			t.Errorf("%s calls %s", function, callee)
		}
	}
	if seen == 0 {
		t.Fatalf("no function found in:\n%s", out)
	}
}
