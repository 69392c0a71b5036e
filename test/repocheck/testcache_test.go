package repocheck

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestACachedResultDependsOnTheSettings(t *testing.T) {
	isCached := func(settings string) bool {
		t.Setenv("MEMYARD", settings)
		return strings.Contains(goTool(t, "test", "./test/repocheck/testdata/global"), "(cached)")
	}
	fresh := fmt.Sprintf("guard=1,guardmem=%d", rand.Int64N(1<<50)) // which no earlier run has cached
	if isCached(""); isCached(fresh) {
		t.Error("a package with a global owner was not tested again with other settings")
	}
	if !isCached(fresh) {
		t.Error("it was tested again with the same settings")
	}
}
