package codec

import (
	"cmp"
	"fmt"
	"math/big"
	"net/url"
	"reflect"
	"slices"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Few values share memory within themselves, so the encoder first takes a value for a tree, and
// only logs the extent of each reference. If two overlap, it stops and makes two more passes. A
// scan visits each reference once. [watcher.place] then finds the objects that they share, and
// the last pass writes each of those once.

// mayShare reports whether the references of a bounded type without interfaces can overlap each
// other or the value itself. The values of other types are not watched.
func mayShare(root *program) bool {
	var seen []*op
	var visit func(p *program, isRepeated bool) bool
	visit = func(p *program, isRepeated bool) bool {
		for i := 0; p != nil && p.hasReferences && i < len(p.ops); i++ {
			o := &p.ops[i]
			if o.isReference() {
				if isRepeated || mayLeadInto(o, root) || slices.ContainsFunc(seen, o.mayOverlap) {
					return true
				}
				seen = append(seen, o)
			}
			if repeats := isRepeated || o.kind != opPointer; visit(o.key, repeats) || visit(o.elem, repeats) {
				return true
			}
		}
		return false
	}
	return visit(root, false)
}

func (o *op) mayOverlap(other *op) bool {
	if o.kind == opMap || other.kind == opMap {
		return o.kind == other.kind && o.typ.ConvertibleTo(other.typ)
	}
	return mayLeadInto(o, other.elem) || mayLeadInto(other, o.elem)
}

// mayLeadInto reports whether o can refer to values of host, or to a part of one.
func mayLeadInto(o *op, host *program) bool {
	if o.kind == opMap {
		return false
	}
	want := o.elem.base.typ
	isPointer := o.kind == opPointer
	return canPointAt(want, host.base.typ) || isPointer && canPointInside(want, host.base.typ) || slices.ContainsFunc(host.base.fields, func(f field) bool {
		return f.elem != nil && mayLeadInto(o, f.elem) || isPointer && (canPointAt(want, f.typ) || canPointInside(want, f.typ))
	})
}

// canPointInside is for the standard types that give out the addresses of their fields, which no program lists.
func canPointInside(want, t reflect.Type) bool {
	if t = layout.StandardType(t); t != reflect.TypeFor[url.URL]() && t != reflect.TypeFor[big.Rat]() {
		return false
	}
	return slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return canPointAt(want, f.Type) })
}

// canPointAt reports whether a *want may hold the address of a t.
func canPointAt(want, t reflect.Type) bool {
	return want == t || want.Kind() == t.Kind() && reflect.PointerTo(t).ConvertibleTo(reflect.PointerTo(want))
}

// An extent is a range of addresses or offsets.
type extent struct{ start, end uintptr }

// extentOf is empty for a reference through which nothing can be changed. A map counts as the
// first byte of its header.
func extentOf(o *op, target unsafe.Pointer, n int) extent {
	if o.kind == opMap {
		return extent{uintptr(target), uintptr(target) + 1}
	}
	return extent{uintptr(target), uintptr(target) + uintptr(n)*o.elem.size}
}

type pass uint8

const (
	logging pass = iota
	scanning
	rescanning // which knows the merged nodes that are keys from the start
	writing
)

// A watcher finds what one value shares.
type watcher struct {
	pass pass

	// A cycle or a much shared part makes the log or the output grow, so it is enough to look for an
	// overlap each time that one has grown fourfold. The looks then take O(n log n) in all.
	extents                     []extent
	lookedAtCount, lookedAtSize int

	refs    []ref
	indexOf map[refKey]int // in refs
	order   []*ref         // by address
	hosts   []host
	paths   []byte
	written int // how many hosts have a number

	mergedKeys map[uintptr]bool
}

// A refKey has the type of the elements and not their program. A type in an interface has programs
// of its own, and a host may be written by other programs than those that scanned it.
type refKey struct {
	extent
	elem uintptr
}

func (w *watcher) reset() {
	w.extents = w.extents[:0]
	if w.pass != logging {
		clear(w.indexOf)
		clear(w.mergedKeys)
		w.pass, w.refs, w.order, w.hosts, w.paths, w.written = logging, truncate(w.refs, 0), truncate(w.order, 0), truncate(w.hosts, 0), w.paths[:0], 0
	}
}

// runWatched is run for a type that may share.
func (e *encoder) runWatched(dst []byte, root *program, base unsafe.Pointer) []byte {
	w, start := workLists.Get().(*workList), *e
	defer w.release()
	itself := extent{uintptr(base), uintptr(base) + root.size}
	w.extents, w.lookedAtCount, w.lookedAtSize = append(w.extents, itself), 256, len(dst)+4<<10
	e.work, start.work = w, w
	longer := e.runAll(dst, root.ops, base)
	if !w.hasOverlap() {
		return longer
	}
	for _, w.pass = range [...]pass{scanning, rescanning, writing} {
		*e, w.tasks = start, truncate(w.tasks, 0)
		if w.pass == rescanning {
			if len(w.mergedKeys) == 0 {
				continue
			}
			clear(w.indexOf)
			w.refs = truncate(w.refs, 0)
		} else if w.pass == writing {
			if err := w.place(root, itself); err != nil {
				e.fail(err)
				break
			}
		}
		if longer = e.runAll(longer[:len(dst)], root.ops, base); len(longer) > e.end {
			break
		}
	}
	return longer
}

func (w *watcher) hasOverlap() bool {
	slices.SortFunc(w.extents, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(w.extents); i++ {
		if w.extents[i].start < w.extents[i-1].end {
			return true
		}
	}
	return false
}

// watch is called for each reference that is not nil, and reports whether it has dealt with it.
func (e *encoder) watch(dst []byte, o *op, target unsafe.Pointer, n int) (_ []byte, isDone bool) {
	w, x := e.work, extentOf(o, target, n)
	switch {
	case x.start == x.end:
		return dst, false
	case w.pass == logging:
		if w.extents = append(w.extents, x); len(w.extents)/4 >= w.lookedAtCount || len(dst)/4 >= w.lookedAtSize {
			if w.lookedAtCount, w.lookedAtSize = max(w.lookedAtCount, len(w.extents)), max(w.lookedAtSize, len(dst)); w.hasOverlap() {
				e.end = -1
			}
		}
		return dst, false
	case e.isMerged(x.start):
		return dst, false
	}
	key := refKey{x, xunsafe.TypeIDOf(o.elem.typ)}
	i, isKnown := w.indexOf[key]
	switch {
	case w.pass == writing && !isKnown:
		e.fail(fmt.Errorf("%w: %s has changed during the call, or lies in memory that is shared as types with different tags", memyard.ErrInvalidArgument, o.subject()))
	case w.pass == writing && w.refs[i].host > 0:
		return e.shared(dst, o, n, &w.refs[i]), true
	case w.pass == writing:
		return dst, false
	case isKnown:
		w.refs[i].isRepeated = true
	default:
		w.add(key, task{o, target, n})
	}
	return append(dst, 0), true // so that the limit bounds the scan too
}

func (w *workList) add(key refKey, t task) {
	if w.indexOf == nil {
		w.indexOf = map[refKey]int{}
	}
	w.indexOf[key], w.refs = len(w.refs), append(w.refs, ref{task: t, extent: key.extent})
	if t.op.elem.hasReferences || t.op.key != nil && t.op.key.hasReferences {
		w.tasks = append(w.tasks, t)
	}
}
