package intern

import (
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Clone returns a deep copy of v that may be changed. Each reference in v gets a copy of its own, so
// pointers that interning made equal differ again. v may be a result of [Value], a part of
// one, or a slice or map of them, and it may have been frozen since. What a result points to
// is copied with it, even if a package-level variable points there too.
//
// What Value leaves as it is, such as a cycle, is copied as frozen.Thaw does it, with the sharing
// that it has. So singletons, functions and owners of resources are kept, and a field tagged
// `memyard:"drop"` is zero. Clone panics with [memyard.ErrOutOfMemory] if the copy would take over a TiB.
func Clone[T any](v T) T { return CloneWith(v) }

// CloneWith is [Clone] for a table that has rules.
func CloneWith[T any](v T, rules ...frozen.Rule) T {
	defer explain()
	w := newWalker(schemaOf(reflect.TypeFor[T](), rulesOf(rules)))
	defer w.release()
	xunsafe.EscapeTargets(v)
	w.isCloning = true
	clone := v
	isSurveyed := w.survey(unsafe.Pointer(&v))
	if isSurveyed {
		w.checkTreeSize()
		w.copyAsTree()
		clone = *(*T)(w.rootContent())
	}
	runtime.KeepAlive(v)
	if !isSurveyed || w.needsThaw || len(w.order) < len(w.parts) || len(rules) > 0 {
		return frozen.ThawWith(clone, rules...)
	}
	return clone
}

// checkTreeSize panics if the copy cannot fit. A few hundred parts that each refer twice to the next are enough.
func (w *walker) checkTreeSize() {
	const mostBytes = min(1<<40, math.MaxInt)
	for _, i := range slices.Backward(w.order) {
		p := &w.parts[i]
		p.reach = uint64(p.size())
		for _, r := range w.refs[p.firstRef:p.endRef] {
			if w.isCopied(r) {
				p.reach = min(p.reach+w.parts[r.target].reach, unbounded)
			}
		}
	}
	if w.parts[0].reach > mostBytes {
		panic(fmt.Errorf("intern: %w: with a copy for each reference, the clone would take over %d GiB. "+
			"frozen.Thaw makes a copy that keeps the sharing", memyard.ErrOutOfMemory, mostBytes>>30))
	}
}

// copyAsTree copies each part once for every way that leads to it. No part leads to itself, so its
// one place in the scratch serves all its copies in turn.
func (w *walker) copyAsTree() {
	type frame struct{ part, nextRef int }
	stack := append(make([]frame, 0, 32), frame{})
	for {
		top := &stack[len(stack)-1]
		p := &w.parts[top.part]
		if top.nextRef < p.endRef {
			r := w.refs[top.nextRef]
			if top.nextRef++; w.isCopied(r) {
				stack = append(stack, frame{r.target, w.parts[r.target].firstRef})
			}
			continue
		}
		if stack = stack[:len(stack)-1]; len(stack) == 0 {
			return
		}
		w.redirect(w.refs[stack[len(stack)-1].nextRef-1], w.build(p))
	}
}

func (w *walker) isCopied(r ref) bool {
	return w.parts[r.target].isFree() && w.parts[r.target].canChange()
}

// canChange is false for what no program can store into, and so may stay shared.
func (p *part) canChange() bool {
	return p.kind != boxPart || !isLeaf(p.layout)
}
