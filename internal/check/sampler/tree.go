package sampler

import (
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A record is a block, or a piece of one that was partly freed.
type record struct {
	left, right *record

	addr      uintptr
	size      int
	weight    float64 // how many blocks it stands for; 0 if it is not in the sample
	isLoan    bool
	poisoned  bool
	allocated *registry.Site
	freed     *registry.Site // a checked block keeps its freed pieces
	checked   *checkedBlock  // nil for a sampled block
}

//go:norace
func (r *record) end() uintptr { return r.addr + uintptr(r.size) }

// priority is the treap's random key, a hash of the address.
//
//go:norace
func (r *record) priority() uint64 {
	x := uint64(r.addr) * 0x9e3779b97f4a7c15
	return (x ^ x>>32) * 0xbf58476d1ce4e5b9
}

// A tree is a treap of records that do not overlap, by address. It reuses a few
// nodes, so that sampling makes no garbage.
type tree struct {
	root   *record
	spare  *record // linked through left
	spares int
}

const mostSpares = 256

// floor returns the last record that starts at or before addr, or nil.
//
//go:norace
func (t *tree) floor(addr uintptr) (found *record) {
	for r := t.root; r != nil; {
		if r.addr <= addr {
			found, r = r, r.right
		} else {
			r = r.left
		}
	}
	return found
}

// at returns the record that holds addr, or nil.
//
//go:norace
func (t *tree) at(addr uintptr) *record {
	if r := t.floor(addr); r != nil && addr < r.end() {
		return r
	}
	return nil
}

//go:norace
func (t *tree) insert(value record) *record {
	r := t.spare
	if r == nil {
		r = new(record)
	} else {
		t.spare = r.left
		t.spares--
	}
	*r = value
	link := &t.root
	for *link != nil && (*link).priority() > r.priority() {
		link = (*link).child(r.addr)
	}
	// The subtree that was here splits into the two sides of r.
	rest, left, right := *link, &r.left, &r.right
	for rest != nil {
		if rest.addr < r.addr {
			*left, left, rest = rest, &rest.right, rest.right
		} else {
			*right, right, rest = rest, &rest.left, rest.left
		}
	}
	*left, *right, *link = nil, nil, r
	return r
}

//go:norace
func (r *record) child(addr uintptr) **record {
	if addr <= r.addr {
		return &r.left
	}
	return &r.right
}

//go:norace
func (t *tree) remove(r *record) {
	link := &t.root
	for *link != r {
		link = (*link).child(r.addr)
	}
	left, right := r.left, r.right
	for left != nil && right != nil {
		if left.priority() > right.priority() {
			*link, link, left = left, &left.right, left.right
		} else {
			*link, link, right = right, &right.left, right.left
		}
	}
	if *link = left; left == nil {
		*link = right
	}
	if t.spares < mostSpares {
		*r = record{left: t.spare}
		t.spare = r
		t.spares++
	}
}

// isolate splits r so that one record runs from start to end, and returns that.
//
//go:norace
func (t *tree) isolate(r *record, start, end uintptr) *record {
	if end < r.end() {
		t.splitAt(r, end)
	}
	if r.addr < start {
		return t.splitAt(r, start)
	}
	return r
}

//go:norace
func (t *tree) splitAt(r *record, addr uintptr) (tail *record) {
	value := *r
	value.addr, value.size = addr, int(r.end()-addr)
	r.size -= value.size
	return t.insert(value)
}

// appendTo adds copies of the records under r to list, by address.
//
//go:norace
func (r *record) appendTo(list []record) []record {
	if r == nil {
		return list
	}
	return r.right.appendTo(append(r.left.appendTo(list), *r))
}

// check verifies the subtree under r, whose records must lie between two addresses.
//
//go:norace
func (r *record) check(start, end uintptr) {
	if r == nil {
		return
	}
	invariant.Check(start <= r.addr && r.end() <= end, "a sampler's records are in order and do not overlap")
	for _, child := range [...]*record{r.left, r.right} {
		invariant.Check(child == nil || child.priority() <= r.priority(), "a sampler's records form a treap")
	}
	r.left.check(start, r.addr)
	r.right.check(r.end(), end)
}
