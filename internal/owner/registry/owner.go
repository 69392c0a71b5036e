// Package registry knows every open allocator of the process, without keeping any
// alive, and the stacks at which their blocks were sampled. Allocators write to
// it and observers read it.
package registry

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/invariant"
)

// Stats has the fields of memyard.Stats, which lies in a higher layer.
type Stats struct {
	Live, Committed, Reserved int64
	Allocs, Frees             uint64
}

// An Owner describes one allocator. Its functions hold that allocator weakly
// and may be called from any goroutine.
type Owner struct {
	Kind     string // the allocator's type, such as "malloc.Heap"
	Name     string
	Stats    func() Stats
	Holdings func() []Holding
	Verify   func() // reports damage to the checked blocks
}

// Label names the allocator in a message. The race detector may not have seen
// the default heap published.
//
//go:norace
func (o *Owner) Label() string {
	if o.Name == "" {
		return o.Kind
	}
	return o.Kind + " " + strconv.Quote(o.Name)
}

// Group is what its figures are summed under.
func (o *Owner) Group() string { return cmp.Or(o.Name, o.Kind) }

// OffHeap is the bytes that the allocators of the whole process have committed
// in mappings or in C memory.
var OffHeap atomic.Int64

var known struct {
	invariant.Mutex[invariant.Registry]
	owners map[*Owner]struct{}
	groups map[string]group
}

// A group is the allocators of one name. While it has any, it remembers the calls
// of those that are gone, so that its counts never fall.
type group struct {
	members       int
	allocs, frees uint64
}

// Register adds o to what Owners returns.
func Register(o *Owner) {
	known.Lock()
	defer known.Unlock()
	if known.owners == nil {
		known.owners, known.groups = map[*Owner]struct{}{}, map[string]group{}
	}
	known.owners[o] = struct{}{}
	g := known.groups[o.Group()]
	g.members++
	known.groups[o.Group()] = g
}

// Unregister undoes Register, if that is still to do. last is o's final figures.
func Unregister(o *Owner, last Stats) {
	known.Lock()
	defer known.Unlock()
	if _, ok := known.owners[o]; !ok {
		return
	}
	delete(known.owners, o)
	if g := known.groups[o.Group()]; g.members == 1 {
		delete(known.groups, o.Group())
	} else {
		known.groups[o.Group()] = group{g.members - 1, g.allocs + last.Allocs, g.frees + last.Frees}
	}
}

// Owners returns the registered allocators in no set order.
func Owners() []*Owner {
	known.Lock()
	defer known.Unlock()
	return slices.Collect(maps.Keys(known.owners))
}

// Snapshot sums the allocators' figures by name, or by kind for those with none.
func Snapshot() map[string]Stats {
	sums := map[string]Stats{}
	known.Lock()
	owners := slices.Collect(maps.Keys(known.owners))
	for name, g := range known.groups {
		sums[name] = Stats{Allocs: g.allocs, Frees: g.frees}
	}
	known.Unlock()
	for _, o := range owners {
		sum, s := sums[o.Group()], o.Stats()
		sums[o.Group()] = Stats{sum.Live + s.Live, sum.Committed + s.Committed, sum.Reserved + s.Reserved, sum.Allocs + s.Allocs, sum.Frees + s.Frees}
	}
	return sums
}
