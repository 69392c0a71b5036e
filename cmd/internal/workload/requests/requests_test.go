package requests

import (
	"bytes"
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
)

func TestVariantsAgree(t *testing.T) {
	size := Size{Requests: 1001, LiveObjects: 1001}
	if result := workloadtest.Agree(t, withSizes(size, size), workload.Config{}); result["checksum"] == 0 {
		t.Error("no summary was written")
	}
}

func TestRequestsHaveTheirDefinedSizes(t *testing.T) {
	for _, body := range makeBodies() {
		var summary bytes.Buffer
		if err := OnGoHeap(body, &summary); err != nil {
			t.Fatal(err)
		}
		if line := len(body) / Lines; line < 110 || line > 130 || summary.Len() < 180 || summary.Len() > 220 {
			t.Fatalf("lines of %d bytes gave a summary of %d", line, summary.Len())
		}
	}
}

// A yardstick that allocated more than it must would flatter the arena.
func TestCarefulParsingAllocatesNothing(t *testing.T) {
	text, summary := string(makeBodies()[0]), make([]byte, 0, SummaryRoom)
	if n := testing.AllocsPerRun(10, func() { AppendSummaryOfText(summary, text) }); n != 0 {
		t.Errorf("it made %v allocations", n)
	}
}
