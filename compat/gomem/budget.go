package gomem

import (
	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/invariant"
)

var slabBudget struct {
	invariant.Mutex[invariant.CompatTable]
	budget  *memyard.Budget
	isFixed bool // there has been an off-heap slab
}

// SetBudget caps the slabs that the tags enable_mmap and enable_buddy take off the
// Go heap. An allocation for which the budget has no room then panics with
// [memyard.ErrOutOfMemory]. It is an error to call SetBudget after the first slab, or
// in a build that has no such slabs. GoMem has no such function.
func SetBudget(budget *memyard.Budget) error {
	slabBudget.Lock()
	defer slabBudget.Unlock()
	switch {
	case !mapsSlabs && !cutsWithBuddy:
		return invalid("slabs are Go memory in this build, so SetBudget has nothing to cap; build with the tag enable_mmap")
	case slabBudget.isFixed:
		return invalid("SetBudget must be called before the first slab is made")
	}
	slabBudget.budget = budget
	return nil
}
