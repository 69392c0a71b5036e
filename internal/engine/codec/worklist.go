package codec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/shape"
)

// A task is the deferred elements of one pointer, slice or map.
type task struct {
	op     *op
	target unsafe.Pointer
	n      int
	depth  int // how many tasks lead to this one
}

// A workList is a stack of tasks. The encoder and decoder push and pop in the same
// order, which is therefore part of the format.
type workList struct {
	tasks  []task
	path   []task // the encoder's current task, after those that led to it
	sorted []task // scratch for checkEnds
}

var workLists = sync.Pool{New: func() any { return new(workList) }}

func (w *workList) push(o *op, target unsafe.Pointer, n int) {
	w.tasks = append(w.tasks, task{o, target, n, len(w.path)})
}

func (w *workList) pop() task {
	last := len(w.tasks) - 1
	t := w.tasks[last]
	w.tasks = truncate(w.tasks, last)
	return t
}

// popAndTrace is pop, and keeps the path up to date.
func (w *workList) popAndTrace() task {
	t := w.pop()
	w.path = append(truncate(w.path, t.depth), t)
	return t
}

// truncate clears what it cuts off, so that a pooled list keeps no value alive.
func truncate(tasks []task, n int) []task {
	clear(tasks[n:])
	return tasks[:n]
}

func (w *workList) release() {
	w.tasks, w.path, w.sorted = truncate(w.tasks, 0), truncate(w.path, 0), truncate(w.sorted, 0)
	// Keeping the lists of a rare huge value would hold megabytes for good.
	const maxKept = 1 << 16
	if cap(w.tasks) <= maxKept && cap(w.path) <= maxKept {
		workLists.Put(w)
	}
}

// checkEnds returns an error if the encoding, now of this size, would never end or is
// too large. Once the encoder has gone round a cycle it never leaves it, so from then
// on some task is on the path twice.
func (w *workList) checkEnds(size uint) error {
	w.sorted = append(truncate(w.sorted, 0), w.path...)
	slices.SortFunc(w.sorted, compareTasks)
	for i := 1; i < len(w.sorted); i++ {
		if a, b := w.sorted[i-1], w.sorted[i]; compareTasks(a, b) == 0 {
			return cycleError(w.path[min(a.depth, b.depth):max(a.depth, b.depth)])
		}
	}
	if size >= MaxEncoding {
		return fmt.Errorf("%w: the value takes 2 GiB or more, since what several pointers share is stored once for each", memyard.ErrInvalidArgument)
	}
	return nil
}

func compareTasks(a, b task) int {
	if a.target != b.target {
		return cmp.Compare(uintptr(a.target), uintptr(b.target))
	}
	return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(uintptr(unsafe.Pointer(a.op)), uintptr(unsafe.Pointer(b.op))))
}

// cycleError names the fields that a cycle goes through.
func cycleError(cycle []task) error {
	var fields []string
	for _, t := range cycle {
		if t.op.field != "" && !slices.Contains(fields, t.op.field) {
			fields = append(fields, t.op.field)
		}
	}
	slices.Sort(fields)
	return fmt.Errorf("%w: the value has a cycle through %s; break it, or tag the field that leads back %s:%q",
		memyard.ErrInvalidArgument, cmp.Or(strings.Join(fields, " and "), "a "+cycle[0].op.typ.String()), shape.TagKey, shape.Drop)
}
