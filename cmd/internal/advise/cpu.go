package advise

import (
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// The runtime's entry points for each cost, as prefixes of their names.
var (
	markingFuncs = []string{
		"runtime.gcBgMarkWorker", "runtime.gcAssistAlloc", "runtime.gcDrain", "runtime.gcStart", "runtime.gcMark",
		"runtime.markroot", "runtime.wbBufFlush", "runtime.wbMove", "runtime.wbZero", "runtime.bulkBarrierPreWrite",
		"runtime.gcWriteBarrier", "gcWriteBarrier", "runtime._GC",
	}
	sweepingFuncs = []string{
		"runtime.bgsweep", "runtime.sweepone", "runtime.(*sweepLocked).sweep", "runtime.deductSweepCredit",
		"runtime.(*mheap).reclaim", "runtime.bgscavenge",
	}
	// growslice is absent, because its copying remains with any allocator.
	allocatingFuncs = []string{"runtime.mallocgc", "runtime.newobject", "runtime.newarray", "runtime.makeslice"}
)

const idleMarkingFunc = "runtime.gcDrainMarkWorkerIdle"

// cpuUse is the sum of the CPU profiles.
type cpuUse struct {
	profiles                      int
	elapsed, total                time.Duration
	marking, sweeping, allocating time.Duration
	idleMarking                   time.Duration // the part of marking that ran on idle cores

	// These are by the name of a site.
	allocators map[string]*site
	sorting    map[string]time.Duration
	fillsMap   map[string]bool
}

func newCPUUse() cpuUse {
	return cpuUse{allocators: map[string]*site{}, sorting: map[string]time.Duration{}, fillsMap: map[string]bool{}}
}

func (u *cpuUse) add(p *profile.Profile, of program) {
	u.profiles++
	u.elapsed += time.Duration(p.DurationNanos)
	cpu := column(p, "cpu")
	for _, sample := range p.Sample {
		s, spent := stackOf(sample), time.Duration(sample.Value[cpu])
		u.total += spent
		// An allocation may stop to mark or sweep, so those two are tested first.
		switch {
		case s.has(markingFuncs...):
			u.marking += spent
			if s.has(idleMarkingFunc) {
				u.idleMarking += spent
			}
		case s.has(sweepingFuncs...):
			u.sweeping += spent
		case s.has(allocatingFuncs...):
			u.allocating += spent
		}
		u.noteSite(of.cut(s), spent)
	}
}

func (u *cpuUse) noteSite(c call, spent time.Duration) {
	library := c.library()
	if c.callees.has(allocatingFuncs...) {
		addToSite(u.allocators, c, amount{cpu: spent})
	}
	if library == "" && c.callees.has("runtime.mapassign") {
		u.fillsMap[c.site.function] = true
	}
	// Much of a sort's time is in the user's comparison, so it is the sort's caller that counts.
	for _, s := range []stack{append(slices.Clip(c.callees), c.site), c.callers} {
		for i := 1; i < len(s); i++ {
			if isSort(s[i-1].function) && !s[i].hasStandardName() {
				u.sorting[s[i].function] += spent
				return
			}
		}
	}
}

func isSort(function string) bool {
	return hasPrefix(function, "sort.", "slices.Sort") && !strings.HasPrefix(function, "sort.Search")
}

// share returns what part of all CPU time d is.
func (u *cpuUse) share(d time.Duration) float64 { return ratio(float64(d), float64(u.total)) }

// memoryShare is the most that any way of managing memory could save.
func (u *cpuUse) memoryShare() float64 { return u.share(u.marking + u.sweeping + u.allocating) }

func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}
