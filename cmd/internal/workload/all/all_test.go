package all

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestVariantsNameTheirPackages(t *testing.T) {
	for _, w := range Workloads() {
		if w.Variants[0].Name != "go" {
			t.Errorf("%s starts with %s", w.Name, w.Variants[0].Name)
		}
		for _, v := range w.Variants {
			if isPlain := strings.HasPrefix(v.Name, "go") || v.Name == "sync.Pool"; isPlain != (v.Packages == "") {
				t.Errorf("%s on %s has the packages %q", w.Name, v.Name, v.Packages)
			}
			for name := range strings.SplitSeq(v.Packages, ", ") {
				if _, err := os.Stat(filepath.Join("../../../..", name)); err != nil {
					t.Errorf("%s on %s: %v", w.Name, v.Name, err)
				}
			}
		}
	}
}
