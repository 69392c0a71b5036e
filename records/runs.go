package records

import (
	"context"
	"math"
	"slices"

	"github.com/memyard/memyard/internal/engine/recsort"
	"github.com/memyard/memyard/records/internal/spill"
)

// setAside keeps room to sort and to read every run, so that Sorted works on a
// full disk.
func (s *Sorter) setAside() int64 {
	size := s.scratchSize() + wholePages(s.bufferReserve())
	if s.mayWriteBehind() {
		size += int64(s.store.memory.chunk) + wholePages(int64(s.store.memory.frame)) // its frame, and its run's read buffer
	}
	return size
}

func (s *Sorter) scratchSize() int64 {
	m := &s.store.memory
	return int64(m.workers) * 2 * int64(m.chunk)
}

// bufferReserve counts a run with huge records as if they were merely large.
// Such runs rely on the allowance for the largest record, or on more passes.
func (s *Sorter) bufferReserve() (total int64) {
	m := &s.store.memory
	for _, run := range s.runs {
		total += max(min(int64(run.Longest), m.limit/64), int64(m.frame))
	}
	return total
}

// bufferRoom returns what read buffers may take now, with the given number of
// the largest record allowed beyond the limit.
func (s *Sorter) bufferRoom(largestRecords int64) int64 {
	m := &s.store.memory
	held := m.inUse + int64(m.idleToKeep(optional)*m.chunk)
	return m.limit - s.scratchSize() - held + largestRecords*int64(s.store.largest[0])
}

// leastMemory is one worker's scratch and the read buffers of a merge of two runs.
func (s *Sorter) leastMemory(x, y int64) int64 {
	m := &s.store.memory
	const beyondAnyMemory = 1 << 60 // keeps the sum from overflowing
	buffer := func(record int64) int64 { return min(max(record, int64(m.frame)), beyondAnyMemory) }
	if s.mayMergeNarrowly() {
		return 2*int64(m.chunk) + wholePages(buffer(max(x, y)))
	}
	return 2*int64(m.chunk) + wholePages(buffer(x)+buffer(y))
}

func bufferNeed(runs []*spill.Run) (total int64) {
	for _, run := range runs {
		total += int64(run.Longest)
	}
	return total
}

// readers returns a source for each run. buffers has bufferNeed(runs) bytes.
func (s *Sorter) readers(runs []*spill.Run, buffers []byte) (sources []recsort.Source) {
	for _, run := range runs {
		sources = append(sources, s.store.file.NewReader(run, buffers[:run.Longest]))
		buffers = buffers[run.Longest:]
	}
	return sources
}

// sortedChunks returns sources for the records in memory.
func (s *Sorter) sortedChunks(ctx context.Context) (sources []recsort.Source, err error) {
	runs, err := s.sorting.finish(func() error { return s.store.interrupted(ctx) })
	if err == nil {
		catchPanic(&err, func() error {
			sources = recsort.Chain(s.order, runs)
			return nil
		})
	}
	return sources, err
}

func (s *Sorter) writeOut(ctx context.Context) error {
	sources, err := s.sortedChunks(ctx)
	if err != nil || len(sources) == 0 {
		return err
	}
	runs, err := s.writeRuns(ctx, sources)
	if err != nil {
		return err
	}
	s.runs = append(s.runs, runs...)
	s.sorting.forget()
	return nil
}

// writeRuns spills sources. While runs are few, each worker's merge becomes a run of
// its own, which saves passing every record through one more merge on one goroutine.
// Later spills make one run each, which puts off merging on disk.
func (s *Sorter) writeRuns(ctx context.Context, sources []recsort.Source) ([]*spill.Run, error) {
	p := s.newPipeline(Spilling, sources)
	defer p.close()
	workers := p.workersFor(len(sources))
	if workers < 2 || !s.mayAddRuns(workers) {
		run, err := s.writeRun(ctx, Spilling, sources)
		return []*spill.Run{run}, err
	}
	pipes := p.spread(sources, workers, nil)
	runs := make([]*spill.Run, len(pipes))
	for i := range runs {
		runs[i] = new(spill.Run)
	}
	turn := 0
	// This loop ends, since withProgress does not call it once every pipe is spent.
	next := s.store.withProgress(ctx, Spilling, p.total, func() (strip []byte, err error) {
		for len(strip) == 0 && err == nil {
			turn = (turn + 1) % len(pipes)
			strip, err = pipes[turn].Next()
		}
		return strip, err
	})
	return runs, s.store.file.AppendToEach(runs, func() (int, []byte, error) {
		strip, err := next()
		return turn, strip, err
	})
}

// mayAddRuns reports whether runs are few and their frames small, so that n more of less
// than a whole memory each bring no merge on disk much nearer.
func (s *Sorter) mayAddRuns(n int) bool {
	m := &s.store.memory
	return s.store.largest[0] < m.frame && s.bufferReserve()+int64(n*m.frame) <= m.limit/8
}

func (s *Sorter) writeRun(ctx context.Context, stage Stage, sources []recsort.Source) (*spill.Run, error) {
	run := new(spill.Run)
	return run, s.merge(ctx, stage, sources, nil, func(next stream) error { return s.store.file.Append(run, next) })
}

// limitRuns merges runs until their buffers fit a quarter of the limit. It acts
// only just after a spill, or after its own failure, when no record is in memory.
func (s *Sorter) limitRuns(ctx context.Context) error {
	for s.store.memory.inUse == 0 && s.bufferReserve() > s.store.memory.limit/4 {
		// The group is chosen without regard to memory. Choosing only what one
		// pass can take would, with huge records, rewrite the same run every time.
		start, end := cheapestGroup(s.runs, math.MaxInt64)
		for after := len(s.runs) - end; len(s.runs)-after > start+1; {
			if err := s.mergeAmong(ctx, start, len(s.runs)-after); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepareLastMerge returns read buffers for all runs. Only huge records or a
// spent budget make it spill or merge first.
func (s *Sorter) prepareLastMerge(ctx context.Context) ([]byte, error) {
	m := &s.store.memory
	largestRecords := int64(2)
	if s.combine != nil {
		largestRecords-- // for the one being folded
	}
	for {
		need, noWayOut := bufferNeed(s.runs), m.inUse == 0 && len(s.runs) == 1
		if need == 0 || wholePages(need) <= s.bufferRoom(largestRecords) || noWayOut {
			if buffers, err := m.borrow(need, 0, urgency(noWayOut)); err == nil || noWayOut {
				return buffers, err
			}
		}
		var err error
		if m.inUse > 0 {
			err = s.store.spill(ctx)
		} else {
			err = s.mergeAmong(ctx, 0, len(s.runs))
		}
		if err != nil {
			return nil, err
		}
	}
}

// mergeAmong replaces two or more neighbours in runs[from:to] with one run.
func (s *Sorter) mergeAmong(ctx context.Context, from, to int) error {
	for room := s.bufferRoom(2); ; {
		start, end := cheapestGroup(s.runs[from:to], room)
		need := bufferNeed(s.runs[from+start : from+end])
		buffers, err := s.store.memory.borrow(need, 0, urgency(end-start == 2))
		if err == nil {
			defer s.store.memory.giveBack(buffers)
			return s.mergeRuns(ctx, from+start, from+end, buffers)
		}
		if end-start == 2 && s.mayMergeNarrowly() {
			return s.mergeNarrowly(ctx, from+start)
		} else if end-start == 2 {
			return err
		}
		room = need / 2
	}
}

func (s *Sorter) mergeRuns(ctx context.Context, start, end int, buffers []byte) error {
	merged, err := s.writeRun(ctx, Merging, s.readers(s.runs[start:end], buffers))
	if err == nil {
		s.replaceRuns(start, end, merged)
	}
	return err
}

func (s *Sorter) replaceRuns(start, end int, merged *spill.Run) {
	for _, run := range s.runs[start:end] {
		s.store.file.Free(run)
	}
	s.runs = slices.Replace(s.runs, start, end, merged)
}

// cheapestGroup chooses at least two runs to merge, which for stability are
// neighbours. It starts with the smallest pair, and adds the smaller neighbour
// while that is no larger than the group and its buffer fits room. So a record
// is rewritten only when its run grows by a good share.
func cheapestGroup(runs []*spill.Run, room int64) (start, end int) {
	for i := range len(runs) - 1 {
		if runs[i].Size+runs[i+1].Size <= runs[start].Size+runs[start+1].Size {
			start = i
		}
	}
	end = start + 2
	size, need := runs[start].Size+runs[start+1].Size, bufferNeed(runs[start:end])
	for end-start < len(runs) {
		next := end
		if end == len(runs) || start > 0 && runs[start-1].Size < runs[end].Size {
			next = start - 1
		}
		if need += int64(runs[next].Longest); runs[next].Size > size || wholePages(need) > room {
			break
		}
		size += runs[next].Size
		start, end = min(start, next), max(end, next+1)
	}
	return start, end
}
