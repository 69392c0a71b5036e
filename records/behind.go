package records

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard/internal/engine/recsort"
	"github.com/memyard/memyard/records/internal/spill"
)

// A writeBehind spills the older half of memory on a goroutine of its own, while the
// newer half fills. It is only a head start: its records stay in memory until its run
// is complete and adopted, and if it fails, an ordinary spill meets the error again.
//
// It has the spill file to itself, so it must be ended before any other use of that.
type writeBehind struct {
	jobs, chunks int    // how many of the oldest it covers
	frame        []byte // an idle chunk to merge into

	stop    atomic.Bool
	running sync.WaitGroup
	run     spill.Run
	err     error
}

// startBehind starts a writeBehind if one is due. No more records go into the chunks
// that are in use.
func (s *Sorter) startBehind() {
	m := &s.store.memory
	isDue := s.mayWriteBehind() && s.behind == nil && len(s.runs) > 0 && m.inUse >= (m.limit-s.setAside())/2
	if !isDue || len(s.sorting.jobs) == 0 || len(m.idle) == 0 || !s.mayAddRuns(1) {
		return
	}
	sources, err := s.sortedChunks(context.Background())
	if err != nil {
		return // the store is closing
	}
	b := &writeBehind{jobs: len(s.sorting.jobs), chunks: len(m.chunks), frame: pop(&m.idle)}
	s.behind, s.store.open, s.store.leftover = b, nil, nil
	merger := recsort.NewMerger(s.order, sources, b.frame[:m.frame])
	b.running.Go(func() {
		b.err = s.store.file.Append(&b.run, func() ([]byte, error) {
			if b.stop.Load() || s.store.closing.Load() {
				return nil, context.Canceled
			}
			return merger.Next()
		})
	})
}

// mayWriteBehind is false for a sorter of bytes. Its appends are so quick that they would
// soon wait for the one goroutine that merges, where a spill uses every worker. It is false
// with Options.Progress too, which must hear of a spill on the appending goroutine.
func (s *Sorter) mayWriteBehind() bool {
	return s.isTyped && s.store.memory.workers > 1 && s.store.progress == nil
}

// finishBehind waits for the writeBehind, if there is one, and reports whether that has
// freed memory.
func (s *Sorter) finishBehind() bool {
	b, m := s.behind, &s.store.memory
	if b == nil {
		return false
	}
	b.running.Wait()
	s.behind = nil
	if m.giveBack(b.frame); b.err != nil {
		return false
	}
	s.runs = append(s.runs, new(b.run))
	s.sorting.jobs = slices.Delete(s.sorting.jobs, 0, b.jobs)
	m.recycleOldest(b.chunks)
	return true
}

// stopBehind is finishBehind that gives up an unfinished run.
func (s *Sorter) stopBehind() {
	if s.behind != nil {
		s.behind.stop.Store(true)
		s.finishBehind()
	}
}
