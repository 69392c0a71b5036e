package registry

import (
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// The go command reuses a test's result unless a variable that the test read has changed.
// It learns of those from a log, which the test binary opens only when its tests start. So
// if a global owner has had MEMYARD read before then, it must be read again afterwards.

// unopenedLog is the path of that log, until MEMYARD is known to be in it.
var unopenedLog atomic.Pointer[string]

// watchTestLog does nothing unless this is a test binary whose tests have yet to start.
func watchTestLog() {
	for _, arg := range os.Args {
		if path, ok := strings.CutPrefix(arg, "-test.testlogfile="); ok && !logVariable(path) {
			unopenedLog.Store(&path)
			pollTestLog(path)
		}
	}
}

// pollTestLog serves tests that only read their owners, and so never call NoteUse. It
// reads once more after it has seen the log, which exists a moment before it is used.
func pollTestLog(path string) {
	const interval = 200 * time.Microsecond
	time.AfterFunc(interval, func() {
		if logVariable(path) {
			time.AfterFunc(interval, func() { logVariable(path) })
		} else {
			pollTestLog(path)
		}
	})
}

// NoteUse says that an owner is at work, so that even the shortest test logs MEMYARD.
// It may be called under any lock, and with synchronisation hidden.
//
//go:norace
func NoteUse() {
	invariant.MayBlock("waits for the test log")
	xunsafe.HideSync()
	path := unopenedLog.Load()
	xunsafe.ShowSync()
	if path == nil {
		return
	}
	done := make(chan struct{})
	go func() { // on which the race detector sees the log's lock
		defer close(done)
		if path := unopenedLog.Load(); path != nil && logVariable(*path) {
			unopenedLog.Store(nil)
		}
	}()
	<-done
}

// logVariable reads MEMYARD if the log exists, and reports whether it does.
func logVariable(path string) bool {
	_, err := os.Stat(path)
	if err == nil {
		_ = os.Getenv(variable)
	}
	return err == nil
}
