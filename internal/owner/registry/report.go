package registry

import (
	"fmt"
	"os"
	"sync/atomic"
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
func Report(err error) {
	if report := hook.Load(); report != nil && *report != nil {
		(*report)(err)
	} else {
		fmt.Fprintln(os.Stderr, "memyard:", err)
	}
}

// Advice is a report about the host and not about a mistake, so it fails no test.
type Advice string

func (a Advice) Error() string { return string(a) }
