package records

import (
	"cmp"
	"fmt"
	"os"
	"runtime"

	"github.com/memyard/memyard"
)

// Options configure a [Buffer] or a [Sorter]. Zero fields mean the defaults.
type Options struct {
	// Name tells this owner from others in diagnostics.
	Name string

	// Budget is charged for all off-heap memory. The owner keeps to half of what it
	// could get from the budget, and spills sooner as others take more. A record is
	// refused if the budget has no room to read it back, which with [Order.Compare]
	// takes the two largest records at once.
	Budget *memyard.Budget

	// MemoryLimit is the most memory to use, for sorting and merging too, apart
	// from at most twice the largest record. All the owners that leave it zero share
	// a quarter of what the machine or the container has. Budget may lower it. It is
	// raised to 16 pages, which on most systems is 64 KiB.
	MemoryLimit int64

	// TotalLimit, if set, is the most that the lengths of all records may add up
	// to. A record that would pass it is refused with [ErrFull].
	TotalLimit int64

	// Dir is where to spill. The default is [os.TempDir]. On Linux, if that is in
	// memory and TMPDIR is not set, it is /var/tmp. A default that is in memory all the
	// same is reported once, through [memyard.SetReportHook].
	Dir string

	// Workers is how many goroutines sort or merge at once; with 1, all is done
	// by the caller. The default is GOMAXPROCS. There is at most one for each
	// 128 KiB of MemoryLimit. A Buffer has no use for any.
	Workers int

	// Progress, if set, is called as a long step advances, by the goroutine that
	// is appending or scanning and never by two at once. Of the Buffer or Sorter
	// it may call only Len, Stats and Close; a call that would wait for it panics.
	Progress func(Progress)

	// Debug turns on checks. With a GuardEvery of 1, a record faults when it is used
	// after its turn of the loop.
	Debug memyard.Debug
}

// Progress says how far one step has come. A step that succeeds ends with
// Done == Total.
type Progress struct {
	Stage       Stage
	Done, Total int64 // bytes of records, with their headers
}

// A Stage is a kind of step.
type Stage int

// Spilling and Merging happen any number of times, mostly within Append.
const (
	Spilling Stage = iota + 1 // from memory to disk
	Merging                   // from disk to disk
	Scanning                  // to the caller
)

// String returns the stage's name in lower case.
func (s Stage) String() string {
	switch s {
	case Spilling:
		return "spilling"
	case Merging:
		return "merging"
	case Scanning:
		return "scanning"
	}
	return fmt.Sprintf("Stage(%d)", int(s))
}

func (o *Options) check() error {
	if o.MemoryLimit < 0 || o.TotalLimit < 0 || o.Workers < 0 {
		return fmt.Errorf("%w: MemoryLimit %d, TotalLimit %d and Workers %d must not be negative",
			memyard.ErrInvalidArgument, o.MemoryLimit, o.TotalLimit, o.Workers)
	}
	if o.Dir == "" {
		return nil
	}
	// A wrong Dir would otherwise show only once the input is large.
	info, err := os.Stat(o.Dir)
	if err != nil {
		return fmt.Errorf("checking Dir: %w", err)
	}
	if !info.IsDir() {
		return fmt.Errorf("%w: Dir %q is not a directory", memyard.ErrInvalidArgument, o.Dir)
	}
	return nil
}

// plan returns the plan for all the memory that the options allow.
func (o *Options) plan() plan {
	limit := o.MemoryLimit
	if limit == 0 {
		limit = defaultLimit()
	}
	if o.Budget != nil {
		limit = min(limit, o.Budget.Limit())
	}
	return planFor(limit, cmp.Or(o.Workers, runtime.GOMAXPROCS(0)))
}
