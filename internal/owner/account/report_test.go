package account_test

import (
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
)

func TestABadReportHookStopsNoCleanup(t *testing.T) {
	for name, misbehave := range map[string]func(){
		"panic":  func() { panic("of the hook") },
		"Goexit": runtime.Goexit,
		"block":  func() { select {} },
	} {
		t.Run(name, func(t *testing.T) {
			if !testkit.IsChild(t) {
				if out, err := testkit.RunChild(t); err != nil || name == "panic" && !strings.Contains(out, "dropped without Close") {
					t.Errorf("%v\n%s", err, out)
				}
				return
			}
			var reports atomic.Int64
			hook := func(error) { reports.Add(1); misbehave() }
			memyard.SetReportHook(hook)
			const heaps = 20
			for i := range heaps {
				malloc.NewHeap(malloc.Options{Debug: []memyard.Debug{{}, {Report: hook}}[i%2]}).Alloc(1) //memvet:ignore the leak is under test
			}
			testkit.Eventually(t, "every heap is reported", func() bool {
				runtime.GC()
				return reports.Load() == heaps
			})
		})
	}
}
