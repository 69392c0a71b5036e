package advise

import (
	"fmt"
	"time"
)

// The thresholds of the rules. docs/advise.md states them too.
const (
	minCPU         = 500 * time.Millisecond // 50 samples; fewer say nothing about a share
	steadyCPU      = 5 * time.Second        // with less, a share may be off by several points
	littleShare    = 0.10                   // of the CPU, for all of memory management
	notableShare   = 0.05                   // of the CPU, for one cost
	smallHeapBytes = 64 << 20               // below it, a higher GOGC costs little RAM
	manyObjects    = 1_000_000              // even in a small heap, they make each collection long
)

// A verdict says what is to be done, and so which sites get advice.
type verdict struct {
	paragraphs            []string
	moveHeld, makeLessNew bool
}

func (v *verdict) say(format string, args ...any) {
	v.paragraphs = append(v.paragraphs, fmt.Sprintf(format, args...))
}

func judge(cpu *cpuUse, heap *heapUse) (v verdict) {
	live, unfrozen := heap.live(), heap.unfrozen()
	doubt := heap.inDoubt()
	staying := unfrozen.minus(doubt)
	large, mayBeLarge := isLarge(staying), isLarge(unfrozen)
	v.moveHeld = mayBeLarge
	if doubt.bytes >= minBytesToName && (mayBeLarge || doubt.bytes >= live.bytes/2) {
		v.say("These profiles cannot tell whether %s of the live heap is data that stays or garbage in flight, since what is allocated during "+
			"a collection outlives it. To find out, pause the load, take two heap profiles with gc=1, and give advise both.", size(doubt.bytes))
	}
	// The heap grows in proportion to frozen values too, so the advice for a small heap would waste much RAM.
	muchIsFrozen := heap.frozen.bytes >= smallHeapBytes/2
	if muchIsFrozen {
		v.say("%s is frozen already. The collector does not mark that, but counts it as live, so by default the heap grows to about %s. "+
			"While marking costs little, a lower GOGC gets RAM back: GOGC=25 makes that %s.", size(heap.frozen.bytes), size(2*live.bytes), size(1.25*live.bytes))
	}
	if cpu.total < minCPU {
		v.makeLessNew = true
		v.say("It takes a CPU profile of the program under load to tell whether any change would pay.")
		if heap.knowsLive() && !mayBeLarge && !muchIsFrozen {
			v.say("The live heap is small, so if the collector does cost much, a higher GOGC would do. %s", tryGOGC(live))
		}
		return v
	}
	if cpu.memoryShare() < littleShare {
		if mayBeLarge {
			v.say("Little CPU can be won, unless the CPU profile missed the collections: a heap of %s is collected seldom. "+
				"The advice below pays if RAM, or latency during a collection, is a problem.", size(live.bytes))
		} else {
			v.say("Little can be won: keep the code as it is.")
		}
		return v
	}
	v.makeLessNew = true
	marking, allocating := cpu.share(cpu.marking), cpu.share(cpu.allocating+cpu.sweeping)
	switch {
	case marking < notableShare:
		v.say("Marking costs little, so neither a higher GOGC nor moving long-lived data would save much CPU.")
	case !heap.knowsLive():
		v.say("If the live heap is small, a higher GOGC would do: GOGC=400 marks a quarter as often as the default. " +
			"If it is large, move it out of the collector's sight. A heap profile tells which.")
	case large:
		v.say("Every collection marks %s in %s. What you move or share, as below, is marked less or not at all. "+
			"Then set GOGC anew (docs/guide.md).", objects(staying.objects), size(staying.bytes))
		fallthrough
	case mayBeLarge:
		v.say("If RAM is to spare, GOGC=200 halves the marking with no change of code. The heap then grows to about %s, against %s by default.",
			size(3*live.bytes), size(2*live.bytes))
	case muchIsFrozen:
		v.say("Little is left to mark, so collections are too frequent. If GOGC was lowered, or the heap is near GOMEMLIMIT, raise that.")
	default:
		v.say("A higher GOGC would do for the marking, since the live heap is only about %s. %s", size(max(live.bytes, 1<<20)), tryGOGC(live))
	}
	if allocating >= notableShare {
		v.say("The %s for allocating and sweeping falls only if the program makes less garbage.", percent(allocating))
	}
	return v
}

func isLarge(a amount) bool { return a.bytes >= smallHeapBytes || a.objects >= manyObjects }

// tryGOGC proposes a setting for a small heap. The runtime collects when the heap has grown
// by GOGC percent, but not below 4 MiB times GOGC/100.
func tryGOGC(live amount) string {
	times := 4.0
	if live.bytes < smallHeapBytes/2 {
		times = 8
	}
	return fmt.Sprintf("Try GOGC=%.0f before any package: the default collects %.0f times as often, and the heap would grow to about %s.",
		100*times, times, size(max(live.bytes*(1+times), times*(4<<20))))
}
