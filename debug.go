package memyard

import "github.com/memyard/memyard/internal/owner/registry"

// Debug turns on checks that need no rebuild. A zero field takes its value from
// the environment variable MEMYARD, which holds name=value pairs between commas,
// as in MEMYARD=leaks=1,guard=10000. It is read when the first allocator is made.
type Debug struct {
	// TrackLeaks (leaks=1) records the stack of every live block, which makes the
	// profile exact and allocation some seven times slower.
	TrackLeaks bool

	// GuardEvery (guard=N) puts a random one of so many blocks before an
	// inaccessible page, and makes it inaccessible when freed. 10000 suits
	// production. With 1, every block is tracked and checked: by poison and
	// quarantine where guards run out. Negative is off, as is the default.
	GuardEvery int

	// GuardMemory (guardmem=SIZE) is the most that the live guarded blocks of the
	// whole process may take, by default 32 MiB. No Budget is charged for it.
	GuardMemory int64

	// ProfileRate (profile=SIZE) is the mean number of bytes between the samples
	// of package memprof, by default 512 KiB. Negative (profile=0) is off.
	ProfileRate int

	// Report, if set, gets this allocator's findings in place of the hook of
	// [SetReportHook]. If every block is tracked, it also gets an [ErrLeak] for
	// what is live at Close. It is called from any goroutine, and must not refer
	// to the allocator, or that is never found to be dropped.
	Report func(error)
}

// SetReportHook replaces the function that gets findings with no caller to return
// to: an [ErrLeak], an [ErrCorruption], a misspelt setting or advice about the
// host. It returns the previous one. Nil, the default, prints to standard error.
// The hook is called from any goroutine. If it panics, the finding and the panic go to
// standard error, so a hook that is to end the process must call os.Exit.
func SetReportHook(hook func(error)) (previous func(error)) { return registry.SetHook(hook) }
