package advise

// These allocate a frozen value and its strings, which count in the live heap but are never scanned.
const (
	imageFunc = memyardModule + "/internal/sys/vmem.NewHeapBlock"
	textFunc  = memyardModule + "/frozen/internal/image.(*Builder).newFrozenPiece"
)

// profilingFuncs write the profiles. The rest of runtime/pprof, such as Do, is part of the program's work.
var profilingFuncs = []string{
	"net/http/pprof.", "runtime/pprof.write", "runtime/pprof.profileWriter", "runtime/pprof.StartCPUProfile",
	"runtime/pprof.(*Profile).WriteTo", "runtime/pprof.(*profileBuilder).",
}

// minSurvival is the part of a stack's allocations that must be live for them to count as data.
// Whatever is allocated during a collection outlives it, so a busy stack always has some live garbage.
const minSurvival = 0.25

// A snapshot is one heap profile. Its maps are by the name of a site.
type snapshot struct {
	path       string
	held       map[string]*site
	sinceStart map[string]*site   // garbage
	made       map[string]float64 // bytes, live or not
	shortLived map[string]float64 // the bytes of held whose stacks are below minSurvival
	frozen     amount             // a part of held
}

// heapUse is what the heap profiles show. It describes the latest snapshot.
type heapUse struct {
	snapshot
	previous          snapshot
	snapshots, deltas int
	inDeltas          map[string]*site // garbage
}

func newHeapUse() heapUse { return heapUse{inDeltas: map[string]*site{}} }

// add takes snapshots in the order in which they were taken.
func (u *heapUse) add(p input, of program) error {
	if p.kind == heapDelta {
		u.deltas++
		measureHeap(p, of, u.inDeltas)
		return nil
	}
	u.snapshots++
	u.previous, u.snapshot = u.snapshot, measureHeap(p, of, map[string]*site{})
	return checkOneRun(u.previous, u.snapshot)
}

func measureHeap(p input, of program, garbage map[string]*site) snapshot {
	shot := snapshot{path: p.path, held: map[string]*site{}, sinceStart: garbage, made: map[string]float64{}, shortLived: map[string]float64{}}
	allocObjects, allocBytes := column(p.Profile, "alloc_objects"), column(p.Profile, "alloc_space")
	liveObjects, liveBytes := column(p.Profile, "inuse_objects"), column(p.Profile, "inuse_space")
	for _, sample := range p.Sample {
		s, v := stackOf(sample), sample.Value
		if s.has(profilingFuncs...) {
			continue
		}
		c := of.cut(s)
		shot.made[c.site.function] += float64(v[allocBytes])
		if v[liveBytes] > 0 {
			live := amount{objects: float64(v[liveObjects]), bytes: float64(v[liveBytes])}
			addToSite(shot.held, c, live)
			if s.has(imageFunc, textFunc) {
				shot.frozen = shot.frozen.plus(live)
			} else if live.bytes < minSurvival*float64(v[allocBytes]) {
				shot.shortLived[c.site.function] += live.bytes
			}
		}
		if freed := v[allocBytes] - v[liveBytes]; freed > 0 {
			addToSite(garbage, c, amount{objects: float64(max(v[allocObjects]-v[liveObjects], 0)), bytes: float64(freed)})
		}
	}
	return shot
}

func (u *heapUse) live() amount { return totalOf(u.held) }

// knowsLive reports whether a collection had ended before a snapshot. A tiny heap may
// have no live sample even then.
func (u *heapUse) knowsLive() bool { return len(u.held)+len(u.sinceStart) > 0 }

// unfrozen is the part of the live heap that moving could still win.
func (u *heapUse) unfrozen() amount { return u.live().minus(u.frozen) }

// garbage prefers the deltas, which leave out the program's start.
func (u *heapUse) garbage() map[string]*site {
	if u.deltas > 0 {
		return u.inDeltas
	}
	return u.sinceStart
}

// madeLately returns the bytes that a site allocated between the last two snapshots. That is
// known only if a collection came between them, since nothing else updates a heap profile.
func (u *heapUse) madeLately(s *site) (bytes float64, known bool) {
	for name, made := range u.made {
		known = known || made != u.previous.made[name]
	}
	known = u.snapshots > 1 && (known || u.live() != totalOf(u.previous.held))
	return u.made[s.function] - u.previous.made[s.function], known
}

// mayBeInFlight reports whether most of what a site holds could be garbage that the collection came too early for.
func (u *heapUse) mayBeInFlight(s *site) bool {
	if lately, known := u.madeLately(s); known && lately < s.bytes/2 {
		return false // the rest has outlived two collections
	}
	return u.shortLived[s.function] > s.bytes/2 && s.function != informerSite && s.function != internSite
}

// inDoubt returns the part of the live heap that may be garbage in flight.
func (u *heapUse) inDoubt() (doubt amount) {
	for _, s := range u.held {
		if u.mayBeInFlight(s) {
			doubt = doubt.plus(s.amount)
		}
	}
	return doubt
}
