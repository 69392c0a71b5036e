package walk

import "math"

// cycles tells which nodes lie on a cycle, by Tarjan's algorithm. Every cycle has a region, and a
// region is open until all on its cycles have been copied. So a node lies on a cycle if it leads
// to an open region.
type cycles struct {
	open    []*Region
	entered uint32
	lowest  uint32 // the lowest order of the open regions that the node at hand leads to
}

const closed = math.MaxUint32

func (c *copier) enter(r *Region) (outerLowest uint32) {
	if r.order, outerLowest = closed, c.lowest; c.mergesPointers {
		c.entered = min(c.entered+1, closed-1)
		r.order, c.open, c.lowest = c.entered, append(c.open, r), closed
	}
	return outerLowest
}

func (c *copier) leave(r *Region, outerLowest uint32) {
	if !c.mergesPointers {
		return
	}
	if c.lowest < r.order {
		r.order = c.lowest
	} else {
		for r.order != closed {
			c.open[len(c.open)-1].order, c.open = closed, c.open[:len(c.open)-1]
		}
	}
	c.lowest = outerLowest
}

// reach notes that the node at hand refers to r.
func (c *copier) reach(r *Region) { c.lowest = min(c.lowest, r.order) }
