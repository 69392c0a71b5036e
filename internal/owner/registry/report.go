package registry

import (
	"fmt"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"
)

var hook atomic.Pointer[func(error)]

// SetHook replaces where Report goes, and returns the previous hook. Nil stands
// for standard error.
func SetHook(report func(error)) (previous func(error)) {
	if old := hook.Swap(&report); old != nil {
		return *old
	}
	return nil
}

// Report passes on a finding that has no caller to return to.
func Report(err error) { ReportTo(nil, err) }

// ReportTo is Report to an owner's own hook, unless that is nil. A hook may run on a
// goroutine where nobody can recover, so its panic goes to standard error.
func ReportTo(report func(error), err error) {
	if shared := hook.Load(); report == nil && shared != nil {
		report = *shared
	}
	if report == nil {
		fmt.Fprintln(os.Stderr, "memyard:", err)
		return
	}
	defer func() {
		if value := recover(); value != nil {
			fmt.Fprintf(os.Stderr, "memyard: %v\nmemyard: the report hook panicked on that: %v\n%s", err, value, debug.Stack())
		}
	}()
	report(err)
}

// FromCleanup calls report, which calls a hook, for a cleanup or a finalizer. Those share a
// few goroutines, so a hook that blocked there or ended its goroutine, as t.Fatal does,
// would keep all other dropped memory from being freed. Unless an earlier report is still
// under way, it waits a moment, so that whoever waits for the cleanups sees this one.
func FromCleanup(report func()) {
	done := make(chan struct{})
	isHeldUp := reporting.Add(1) > 1
	go func() {
		defer close(done)
		defer reporting.Add(-1)
		report()
	}()
	if !isHeldUp {
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
}

// reporting counts the reports from cleanups that have not returned.
var reporting atomic.Int64

// Advice is a report about the host and not about a mistake, so it fails no test.
type Advice string

func (a Advice) Error() string { return string(a) }
