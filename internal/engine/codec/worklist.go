package codec

import (
	"sync"
	"unsafe"
)

// A task is the deferred elements of one pointer, slice or map.
type task struct {
	op     *op
	target unsafe.Pointer
	n      int
}

// A workList is a stack of tasks, and the other lists that one call may need. The encoder and
// decoder push and pop in the same order, which is therefore part of the format.
type workList struct {
	tasks   []task
	objects []task // the decoder's shared ones, by their numbers
	watcher        // the encoder's
}

var workLists = sync.Pool{New: func() any { return new(workList) }}

// deferFrom is the depth of interfaces from which all that may lead to more of them is deferred.
// Shallower values are spared the work list, and deeper ones need no more stack.
const deferFrom = 64

func (o *op) defersAt(depth int) bool { return o.isDeferred || depth >= deferFrom && o.mayNest }

func (w *workList) push(o *op, target unsafe.Pointer, n int) {
	w.tasks = append(w.tasks, task{o, target, n})
}

func (w *workList) pop() task {
	last := len(w.tasks) - 1
	t := w.tasks[last]
	w.tasks = truncate(w.tasks, last)
	return t
}

// truncate clears what it cuts off, so that a pooled list keeps no value alive.
func truncate[T any](list []T, n int) []T {
	clear(list[n:])
	return list[:n]
}

func (w *workList) release() {
	w.tasks, w.objects = truncate(w.tasks, 0), truncate(w.objects, 0)
	w.reset()
	// Keeping the lists of a rare huge value would hold megabytes for good.
	const maxKept = 1 << 16
	if max(cap(w.tasks), cap(w.objects), cap(w.extents), cap(w.refs)) <= maxKept {
		workLists.Put(w)
	}
}
