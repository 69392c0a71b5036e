package advise

import (
	"fmt"
	"path"
	"strings"
	"time"
)

// minBytesToName is 16 samples at the runtime's default rate. Sites among fewer would be noise.
const minBytesToName = 8 << 20

// A report words what the profiles add up to.
type report struct {
	cpu  cpuUse
	heap heapUse
	span time.Duration // from the first profile to the last

	text      strings.Builder
	explained map[fit]bool
}

func (r *report) compose() string {
	r.explained = map[fit]bool{}
	v := judge(&r.cpu, &r.heap)
	if r.span > time.Hour {
		v.say("The profiles were taken %.0f hours apart, so they may not show the same load.", r.span.Hours())
	}
	if r.cpu.profiles > 0 {
		r.costs()
	}
	r.heading("Verdict")
	for _, p := range v.paragraphs {
		r.paragraph(2, p)
	}
	if r.heap.snapshots > 0 {
		r.held(v.moveHeld)
	}
	if r.heap.snapshots+r.heap.deltas > 0 {
		r.garbage(v.makeLessNew)
	} else if r.cpu.total >= minCPU && v.makeLessNew {
		r.allocators()
	}
	r.missingProfiles()
	r.unknowns(v)
	return r.text.String()
}

func (r *report) costs() {
	u := &r.cpu
	r.heading("CPU: %.1f s of it in %.1f s%s", u.total.Seconds(), u.elapsed.Seconds(), several("summed over", u.profiles))
	if u.total < minCPU {
		r.paragraph(2, "That is too little to measure: the program was nearly idle, or the profile too short.")
		return
	}
	row := func(name string, d time.Duration) { fmt.Fprintf(&r.text, "  %-11s %4s\n", name, percent(u.share(d))) }
	row("Marking", u.marking)
	row("Allocating", u.allocating)
	row("Sweeping", u.sweeping)
	share := u.memoryShare()
	ceiling := fmt.Sprintf("So a memory tool could win at most %s of the CPU", percent(max(share, 0.01)))
	if share >= littleShare && share < 0.99 {
		// Idle marking gives way as soon as there is other work, so it takes no throughput.
		ceiling += fmt.Sprintf(", or %.1f times the throughput", (1-u.share(u.idleMarking))/(1-share))
	}
	r.paragraph(2, ceiling+".")
	if idle := u.share(u.idleMarking); idle >= notableShare {
		r.paragraph(2, fmt.Sprintf("Marking on cores that were otherwise idle took %s. Saving that lowers CPU use, but adds no throughput.", percent(idle)))
	}
	if u.total < steadyCPU {
		r.paragraph(2, "The profile is short, so these shares are rough.")
	}
}

func (r *report) held(advise bool) {
	live := r.heap.live()
	r.heading("Held: %s in %s%s", objects(live.objects), size(live.bytes), several("in the latest of", r.heap.snapshots))
	if !r.heap.knowsLive() {
		r.paragraph(2, "The profile has no live object. Either the heap is tiny, or no collection had ended yet: add ?gc=1, or call runtime.GC first.")
	} else if !advise {
		r.paragraph(2, "That is too little to be worth moving"+r.besidesFrozen()+".")
	}
	named := 0.0
	for _, s := range largest(r.heap.held, func(a amount) float64 { return a.objects }) {
		if s.bytes < minBytesToName {
			continue
		}
		named += s.bytes
		figures := fmt.Sprintf("%s (%s) in %s (%s)", objects(s.objects), percent(ratio(s.objects, live.objects)),
			size(s.bytes), percent(ratio(s.bytes, live.bytes)))
		a := adviseHeld(s, &r.cpu, &r.heap)
		if r.heap.mayBeInFlight(s) {
			figures += ", which may be garbage in flight"
			a.use = "nothing until you know that they stay. Then " + a.use
		}
		r.site(s, figures)
		if advise {
			r.advice(a)
		}
	}
	if advise && named < live.bytes/2 {
		r.text.WriteString("\n")
		r.paragraph(2, fmt.Sprintf("%s is spread over sites that are too small to name. Unless one value holds all that, "+
			"no single change wins much.", size(live.bytes-named)))
	}
}

func (r *report) besidesFrozen() string {
	if r.heap.frozen.bytes == 0 {
		return ""
	}
	return ", besides what is frozen"
}

func (r *report) garbage(advise bool) {
	sites := r.heap.garbage()
	total := totalOf(sites)
	period := "since the program started"
	if r.heap.deltas > 0 {
		period = "while it was profiled" + several("summed over", r.heap.deltas)
	}
	r.heading("Garbage: %s in %s, %s", objects(total.objects), size(total.bytes), period)
	if total.bytes < minBytesToName {
		r.paragraph(2, "That is too little to tell one site from another.")
		return
	}
	for _, s := range largest(sites, func(a amount) float64 { return a.partOf(total) }) {
		r.site(s, fmt.Sprintf("%s of the objects and %s of the bytes, %s each",
			percent(ratio(s.objects, total.objects)), percent(ratio(s.bytes, total.bytes)), size(s.averageBytes())))
		if advise {
			r.advice(adviseGarbage(s, &r.cpu, &r.heap))
		}
	}
}

// allocators stands in for garbage when there is no heap profile.
func (r *report) allocators() {
	r.heading("Where the program allocates")
	for _, s := range largest(r.cpu.allocators, func(a amount) float64 { return float64(a.cpu) }) {
		r.site(s, percent(r.cpu.share(s.cpu))+" of the CPU, with the marking and sweeping done there")
		r.advice(adviseGarbage(s, &r.cpu, &r.heap))
	}
}

func (r *report) site(s *site, figures string) {
	w := s.mainWay()
	title := shortName(s.function)
	if s.own {
		title += fmt.Sprintf(" (%s:%d)", path.Base(w.at.file), w.at.line)
		if w.library != "" {
			title += ", mostly through " + shortName(w.library)
		}
	}
	fmt.Fprintf(&r.text, "\n  %s\n    %s\n", title, figures)
}

func (r *report) advice(a advice) {
	if r.explained[a.fit] {
		use, _, _ := strings.Cut(a.use, ", if ")
		r.paragraph(4, "Use: "+use+", as above. "+a.evidence)
		return
	}
	r.explained[a.fit] = true
	r.paragraph(4, "Use: "+a.use)
	r.paragraph(4, "Why: "+a.evidence+" "+a.why)
	if a.check != "" {
		r.paragraph(4, "Check first: "+a.check)
	}
	if a.page != "" {
		r.paragraph(4, "Read: "+a.page)
	}
}

func (r *report) missingProfiles() {
	how := func(what, fetch, code, testFlag string) {
		r.heading("To take %s", what)
		r.paragraph(2, "While the program is under its usual load, and if it serves net/http/pprof:")
		fmt.Fprintf(&r.text, "    %s\n", fetch)
		r.paragraph(2, fmt.Sprintf("Otherwise call %s, or run a benchmark with go test %s. Then give advise both files.", code, testFlag))
	}
	if r.cpu.total < minCPU {
		how("a CPU profile", TakeCPU, "pprof.StartCPUProfile and StopCPUProfile", "-cpuprofile cpu.pprof")
	}
	if r.heap.snapshots == 0 {
		how("a heap profile that shows what is held", TakeHeap, "runtime.GC and pprof.WriteHeapProfile", "-memprofile heap.pprof")
	}
}

func (r *report) unknowns(v verdict) {
	r.heading("What a profile cannot tell")
	if v.moveHeld {
		r.paragraph(2, "Whether the data ever changes, who holds it, or whether it has pointers. A site is where it was made.")
	}
	if v.makeLessNew {
		r.paragraph(2, "How long each piece of garbage lived, or what GOGC and GOMEMLIMIT are set to. The figures above assume the defaults.")
	}
	r.paragraph(2, "What collections do to tail latency and to the CPU's caches, or whether this load is typical.")
	r.text.WriteString("\nThe pages are in memyard's repository. docs/advise.md explains this report.\n")
}

func (r *report) heading(format string, args ...any) { fmt.Fprintf(&r.text, "\n"+format+"\n", args...) }

const lineWidth = 100

// paragraph wraps text, and indents each line after the first by two more.
func (r *report) paragraph(indent int, text string) {
	line := strings.Repeat(" ", indent-1)
	for word := range strings.FieldsSeq(text) {
		if len(line)+1+len(word) > lineWidth {
			r.text.WriteString(line + "\n")
			line = strings.Repeat(" ", indent+1)
		}
		line += " " + word
	}
	r.text.WriteString(line + "\n")
}

func several(combined string, profiles int) string {
	if profiles < 2 {
		return ""
	}
	return fmt.Sprintf(", %s %d profiles", combined, profiles)
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func objects(n float64) string {
	if count := scaled(n, 1000, "", " thousand", " million", " billion"); count != "1" {
		return count + " objects"
	}
	return "1 object"
}

func size(bytes float64) string { return scaled(bytes, 1024, " B", " KiB", " MiB", " GiB", " TiB") }

// scaled gives n in the largest unit that fits, where each unit is step times the last.
func scaled(n, step float64, units ...string) string {
	unit := 0
	for ; n >= step-0.5 && unit < len(units)-1; unit++ {
		n /= step
	}
	if unit > 0 && n < 9.95 {
		return fmt.Sprintf("%.1f%s", n, units[unit])
	}
	return fmt.Sprintf("%.0f%s", n, units[unit])
}
