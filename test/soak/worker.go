package main

// A job is one goroutine's use of one kind of allocator, in one yard.
type job interface {
	step()
	// close checks what the job still holds and gives it back.
	close()
}

// A seat is where a job works.
type seat struct {
	*worker
	*yard
}

// kinds opens each kind of job.
var kinds = []func(seat) job{
	openBlocks, openBlocks, openOwnHeap, openLocal, openParts, openArrow, openGRPC,
	openArena, openLeases, openConcurrent, openCompatArena,
	openSlotmap, openExtent, openChain, openRecords, openTypedSorter,
	openBytesMap, openTypedMap, openConcurrentMap, openCache, openCache, openLoader, openFrozen, openIntern,
	openZAllocator, openZBuffer, openGomem, openUpkeep,
}

// A worker is the state of one goroutine.
type worker struct {
	dice
	tally   tally
	refused bool            // in this step
	jobs    map[*yard][]job // by kind
}

// did counts an operation and reports whether it succeeded.
func (w *worker) did(who string, err error) bool {
	w.tally.count(who, err)
	w.refused = w.refused || err != nil
	return err == nil
}

// step has a random job work a little, and now and then closes it. That is likelier
// after a refusal, so that a budget does not stay spent.
func (w *worker) step(y *yard) {
	if w.jobs[y] == nil {
		w.jobs[y] = make([]job, len(kinds))
	}
	kind := w.IntN(len(kinds))
	j := &w.jobs[y][kind]
	if *j == nil {
		*j = kinds[kind](seat{w, y})
	}
	w.refused = false
	for left := 1 + w.IntN(8); left > 0 && !w.refused; left-- {
		(*j).step()
	}
	if w.oneIn(300) || w.refused && w.oneIn(10) {
		(*j).close()
		*j = nil
	}
	if w.oneIn(2) {
		y.receive(w)
	}
}

func (w *worker) leave(y *yard) {
	for _, j := range w.jobs[y] {
		if j != nil {
			j.close()
		}
	}
	delete(w.jobs, y)
}

// A parcel checks some memory and gives it back, on whichever goroutine gets it.
type parcel func(*worker)

// dispose runs p, or has another goroutine do so.
func (s seat) dispose(p parcel) {
	if s.oneIn(2) {
		select {
		case s.mail <- p:
			return
		default:
		}
	}
	p(s.worker)
}
