// Package registry knows every open owner of the process, without keeping any
// alive, and the stacks at which their blocks were sampled. Owners write to it
// through their accounts. Profiles, metrics and leak checks read it.
package registry

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/memyard/memyard/internal/sys/invariant"
)

// Stats has the fields of memyard.Stats, which lies in a higher layer.
type Stats struct {
	Live, Committed, Reserved int64
	Allocs, Frees             uint64
}

// An Owner describes one owner. Its functions hold that owner weakly
// and may be called from any goroutine.
type Owner struct {
	Kind     string // the owner's type, such as "malloc.Heap"
	Name     string
	Stats    func() Stats
	Holdings func() []Holding
	Verify   func() // reports damage to the checked blocks

	// IsCollected marks an owner that has no Close, so that what it holds is never a leak.
	IsCollected bool

	counted calls // what its group has been credited with; guarded by known
}

// Label names the owner in a message. It is go:norace because the default heap is
// published where the race detector cannot see it.
//
//go:norace
func (o *Owner) Label() string {
	if o.Name == "" {
		return o.Kind
	}
	return o.Kind + " " + strconv.Quote(o.Name)
}

// Group returns the name under which the owner's figures are summed.
//
//go:norace
func (o *Owner) Group() string {
	if o.Name == "" {
		return o.Kind
	}
	return o.Name
}

// rememberedNames is how many names with no open owner are sure to keep their counts.
// A bound is needed because a program may give each of its owners a new name.
const rememberedNames = 4096

var known struct {
	invariant.Mutex[invariant.Leaf]
	owners map[*Owner]struct{}
	groups map[string]*group

	// The counts of names with no open owner. When closed fills up it becomes
	// closedEarlier, and what that held is forgotten.
	closed, closedEarlier map[string]calls
}

type calls struct{ allocs, frees uint64 }

// A group is the owners of one name. Its counts only ever have calls added, so they
// do not fall when an owner is closed or collected.
type group struct {
	members int
	calls
}

// Register adds o to what Owners returns.
func Register(o *Owner) {
	known.Lock()
	defer known.Unlock()
	if known.owners == nil {
		known.owners, known.groups, known.closed = map[*Owner]struct{}{}, map[string]*group{}, map[string]calls{}
	}
	known.owners[o] = struct{}{}
	name := o.Group()
	if known.groups[name] == nil {
		known.groups[name] = &group{calls: cmp.Or(known.closed[name], known.closedEarlier[name])}
	}
	known.groups[name].members++
}

// Unregister undoes Register, if that is still to do. last is o's final figures.
func Unregister(o *Owner, last Stats) {
	known.Lock()
	defer known.Unlock()
	if !credit(o, last) {
		return
	}
	delete(known.owners, o)
	name := o.Group()
	g := known.groups[name]
	if g.members--; g.members > 0 {
		return
	}
	delete(known.groups, name)
	if g.calls != (calls{}) {
		if len(known.closed) == rememberedNames {
			known.closed, known.closedEarlier = map[string]calls{}, known.closed
		}
		known.closed[name] = g.calls
	}
}

// credit adds to o's group the calls in s that are new, and reports whether o is
// registered. The caller holds known.
func credit(o *Owner, s Stats) bool {
	if _, ok := known.owners[o]; !ok {
		return false
	}
	g, now := known.groups[o.Group()], calls{max(o.counted.allocs, s.Allocs), max(o.counted.frees, s.Frees)}
	g.allocs += now.allocs - o.counted.allocs
	g.frees += now.frees - o.counted.frees
	o.counted = now
	return true
}

// Owners returns the registered owners in no set order.
func Owners() []*Owner {
	known.Lock()
	defer known.Unlock()
	return slices.Collect(maps.Keys(known.owners))
}

// Snapshot sums the owners' figures by name, or by kind for those with none.
func Snapshot() map[string]Stats {
	owners := Owners()
	figures := make([]Stats, len(owners))
	for i, o := range owners {
		// A heap's counts are read while its processors write them, so one reading can
		// be too high, and a count that is credited stays.
		first, second := o.Stats(), o.Stats()
		figures[i] = second
		figures[i].Allocs, figures[i].Frees = min(first.Allocs, second.Allocs), min(first.Frees, second.Frees)
	}
	sums := map[string]Stats{}
	known.Lock()
	defer known.Unlock()
	for i, o := range owners {
		if s := figures[i]; credit(o, s) {
			sum, g := sums[o.Group()], known.groups[o.Group()]
			sums[o.Group()] = Stats{sum.Live + s.Live, sum.Committed + s.Committed, sum.Reserved + s.Reserved, g.allocs, g.frees}
		}
	}
	return sums
}
