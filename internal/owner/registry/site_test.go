package registry

import (
	"sync/atomic"
	"testing"
)

//go:noinline
func countAtEachLeaf(depth int) {
	if depth == 0 {
		Here().Count(&Owner{Kind: "test"}, 1, 1)
		return
	}
	countAtEachLeaf(depth - 1)
	countAtEachLeaf(depth - 1)
}

func longestSearch(links []atomic.Pointer[Site]) (steps int) {
	for i := range links {
		if s := links[i].Load(); s != nil {
			steps = max(steps, 1+longestSearch(s.below[:]))
		}
	}
	return steps
}

func TestManySitesStayApartAndQuickToFind(t *testing.T) {
	depth := 16
	if testing.Short() {
		depth = 13
	}
	for range 2 {
		countAtEachLeaf(depth)
	}
	if found, steps := len(Allocated()), longestSearch(sites[:]); found != 1<<depth || steps > 14 {
		t.Errorf("%d sites, found in at most %d steps", found, steps)
	}
}
