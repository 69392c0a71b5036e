package codec

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/memyard/memyard"
)

// A ref is a reference that the scan has met.
type ref struct {
	task
	extent
	isRepeated bool

	// If it shares: its host's index plus one, and where paths has the way from there.
	host int
	path extent
}

// A host is an array or a map that several references lead into.
type host struct {
	task
	number int // in the encoding, plus one; zero until it is first written
}

// place gives each reference that overlaps another its host and its path.
func (w *watcher) place(root *program, itself extent) error {
	for i := range w.refs {
		r := &w.refs[i]
		if r.start < itself.end && itself.start < r.end {
			if _, where := locate(nil, root.base, root.baseCount, r.start-itself.start, r); where != inUnstored {
				return fmt.Errorf("%w: %s points into the value itself, which a read returns as a copy; store a *%v, or an index in place of the pointer",
					memyard.ErrInvalidArgument, r.op.subject(), root.typ)
			}
		}
		w.order = append(w.order, r)
	}
	slices.SortFunc(w.order, func(a, b *ref) int { return cmp.Compare(a.start, b.start) })
	return w.placeAll(w.order)
}

// placeAll takes references in the order of their addresses.
func (w *watcher) placeAll(refs []*ref) error {
	for len(refs) > 0 {
		count, end := 1, refs[0].end
		for ; count < len(refs) && refs[count].start < end; count++ {
			end = max(end, refs[count].end)
		}
		if count > 1 || refs[0].isRepeated {
			if err := w.placeGroup(refs[:count], end-refs[0].start); err != nil {
				return err
			}
		}
		refs = refs[count:]
	}
	return nil
}

// placeGroup finds the host of references that together cover size bytes. Its elements have the
// type that one of them leads to, and which holds the types of all others.
func (w *watcher) placeGroup(group []*ref, size uintptr) error {
	if group[0].op.kind == opMap {
		w.hosts = append(w.hosts, host{task: group[0].task})
		for _, r := range group {
			r.host = len(w.hosts)
		}
		return nil
	}
	largest := slices.MaxFunc(group, func(a, b *ref) int { return cmp.Compare(a.op.elem.base.size, b.op.elem.base.size) })
	tried, lost := make([]*program, 0, 4), group[0]
	for _, r := range group {
		elem := r.op.elem.base
		if elem.size != largest.op.elem.base.size || slices.Contains(tried, elem) {
			continue
		}
		tried = append(tried, elem)
		var apart []*ref
		if apart, lost = w.placeIn(group, task{&elem.asSlice, group[0].target, int(size / elem.size)}); lost == nil {
			return w.placeAll(apart)
		}
	}
	return fmt.Errorf("%w: %s and %s share memory in a way that bytes cannot keep, as unrelated types or inside a type of the standard library; "+
		"give one of them a copy", memyard.ErrInvalidArgument, lost.op.subject(), largest.op.subject())
}

// placeIn tries a host for a group. It returns the references into fields that are not stored,
// which are thus apart from the host, or else one for which the host has no place.
func (w *watcher) placeIn(group []*ref, array task) (apart []*ref, lost *ref) {
	for _, r := range group {
		start := len(w.paths)
		var where location
		switch w.paths, where = locate(w.paths, array.op.elem, array.n, r.start-group[0].start, r); where {
		case inStored:
			r.host, r.path = len(w.hosts)+1, extent{uintptr(start), uintptr(len(w.paths))}
		case inUnstored:
			r.host, apart = 0, append(apart, r)
		default:
			return nil, r
		}
	}
	w.hosts = append(w.hosts, host{task: array})
	return apart, nil
}

type location uint8

const (
	nowhere location = iota
	inStored
	inUnstored
)

// locate appends the way to r's target, which lies offset bytes into count values of outer. It goes
// by elements and fields, since offsets depend on the CPU.
func locate(path []byte, outer *program, count int, offset uintptr, r *ref) ([]byte, location) {
	want, size := r.op.elem.base.typ, r.end-r.start
	if whole := uintptr(count) * outer.size; offset >= whole || size > whole-offset {
		return path, nowhere
	}
	index := uint64(offset / outer.size)
	if offset %= outer.size; offset == 0 && canPointAt(want, outer.typ) {
		return binary.AppendUvarint(path, 2*index), inStored
	}
	if slices.ContainsFunc(outer.unstored, func(x extent) bool { return x.start <= offset && offset+size <= x.end }) {
		return path, inUnstored
	}
	path = binary.AppendUvarint(path, 2*index+1)
	for i, f := range outer.fields {
		switch {
		case offset-f.offset >= f.typ.Size(): // which wraps round for an earlier offset
		case f.elem != nil:
			return locate(binary.AppendUvarint(path, uint64(i)), f.elem.base, f.count*f.elem.baseCount, offset-f.offset, r)
		case offset == f.offset && size == f.typ.Size() && canPointAt(want, f.typ):
			return append(binary.AppendUvarint(path, uint64(i)), 0), inStored
		}
	}
	return path, nowhere
}
