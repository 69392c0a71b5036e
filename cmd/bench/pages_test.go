package main

import (
	"testing"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// A case that fails is left off its page, where nobody would miss it.
func TestEveryCaseIsOnItsPage(t *testing.T) {
	t.Chdir("../..")
	for _, suite := range suites() {
		sections, err := measure.ReadPage(measure.Dir, suite.Name)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range suite.Cases {
			if sections[c.Name] == "" {
				t.Errorf("%[1]s/%[2]s is not recorded; run go run -tags cpeers ./cmd/bench -write %[1]s/%[2]s", suite.Name, c.Name)
			}
		}
	}
}
