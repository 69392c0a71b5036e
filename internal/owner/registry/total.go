package registry

import (
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// mostGroupsAtSite bounds a site's list, since a program may give each of its owners
// a new name. Further groups are counted together, under no name.
const mostGroupsAtSite = 64

// A total estimates all that the owners of one group ever allocated at one site.
type total struct {
	group         string
	bytes, blocks atomic.Int64
	next          atomic.Pointer[total]
}

// Count adds to what o has allocated at s.
//
//go:norace
func (s *Site) Count(o *Owner, bytes, blocks int64) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	group := o.Group()
	for link, passed := &s.totals, 0; ; passed++ {
		if passed == mostGroupsAtSite {
			group = ""
		}
		if link.Load() == nil {
			link.CompareAndSwap(nil, &total{group: group})
		}
		t := link.Load()
		if t.group == group {
			t.bytes.Add(bytes)
			t.blocks.Add(blocks)
			return
		}
		link = &t.next
	}
}

// An Allocation is all that one group has allocated at one site, freed or not.
type Allocation struct {
	Holding
	Group string // empty for the groups past a site's limit
}

// Allocated returns the sums of Count.
//
//go:norace
func Allocated() []Allocation {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	return appendAllocated(nil, sites[:])
}

//go:norace
func appendAllocated(all []Allocation, links []atomic.Pointer[Site]) []Allocation {
	for i := range links {
		s := links[i].Load()
		if s == nil {
			continue
		}
		for t := s.totals.Load(); t != nil; t = t.next.Load() {
			if blocks := t.blocks.Load(); blocks > 0 {
				all = append(all, Allocation{Holding{Site: s, Bytes: t.bytes.Load(), Blocks: blocks}, t.group})
			}
		}
		all = appendAllocated(all, s.below[:])
	}
	return all
}
