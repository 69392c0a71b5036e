package advise

import "github.com/google/pprof/profile"

// These allocate a frozen value and its strings, which count in the live heap but are never scanned.
const (
	imageFunc = memyardModule + "/internal/sys/vmem.NewHeapBlock"
	textFunc  = memyardModule + "/frozen/internal/image.(*Builder).newFrozenPiece"
)

// heapUse is the sum of the heap profiles. Its maps are by the name of a site.
type heapUse struct {
	snapshots, deltas int
	held              map[string]*site // summed over the snapshots, so it is divided for display
	images            amount           // the part of held that is frozen
	sinceStart        map[string]*site // garbage, summed likewise
	inDeltas          map[string]*site // garbage
}

func newHeapUse() heapUse {
	return heapUse{held: map[string]*site{}, sinceStart: map[string]*site{}, inDeltas: map[string]*site{}}
}

func (u *heapUse) add(p *profile.Profile, k kind) {
	garbage := u.sinceStart
	if k == heapDelta {
		u.deltas++
		garbage = u.inDeltas
	} else {
		u.snapshots++
	}
	author := authorOf(p)
	allocObjects, allocBytes := column(p, "alloc_objects"), column(p, "alloc_space")
	liveObjects, liveBytes := column(p, "inuse_objects"), column(p, "inuse_space")
	for _, sample := range p.Sample {
		s, v := stackOf(sample), sample.Value
		if s.has("runtime/pprof.", "net/http/pprof.") {
			continue // the cost of taking the profiles
		}
		c := author.cut(s)
		if k == heapSnapshot && v[liveBytes] > 0 {
			live := amount{objects: float64(v[liveObjects]), bytes: float64(v[liveBytes])}
			addToSite(u.held, c, live)
			if s.has(imageFunc) || s.has(textFunc) {
				u.images = u.images.plus(live)
			}
		}
		if freed := v[allocBytes] - v[liveBytes]; freed > 0 {
			addToSite(garbage, c, amount{objects: float64(max(v[allocObjects]-v[liveObjects], 0)), bytes: float64(freed)})
		}
	}
}

// average turns a sum over the snapshots into the figure for one.
func (u *heapUse) average(sum amount) amount {
	n := float64(max(u.snapshots, 1))
	return amount{objects: sum.objects / n, bytes: sum.bytes / n}
}

func (u *heapUse) live() amount { return u.average(totalOf(u.held)) }

// knowsLive reports whether a collection had ended before a snapshot. A tiny heap may
// have no live sample even then.
func (u *heapUse) knowsLive() bool { return len(u.held)+len(u.sinceStart) > 0 }

func (u *heapUse) frozen() amount { return u.average(u.images) }

// unfrozen is the part of the live heap that moving could still win.
func (u *heapUse) unfrozen() amount {
	live, frozen := u.live(), u.frozen()
	return amount{objects: live.objects - frozen.objects, bytes: live.bytes - frozen.bytes}
}

// garbage prefers the deltas, which leave out the program's start.
func (u *heapUse) garbage() map[string]*site {
	if u.deltas > 0 {
		return u.inDeltas
	}
	return u.sinceStart
}
