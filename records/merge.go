package records

import (
	"context"
	"sync"

	"github.com/memyard/memyard/internal/engine/recsort"
)

// A pipeline is the goroutines of one merge.
type pipeline struct {
	sorter  *Sorter
	stage   Stage
	total   int64 // bytes of all sources
	pipes   int   // each uses the scratch of one worker
	stop    chan struct{}
	running sync.WaitGroup
}

// newPipeline returns a pipeline that the caller must close.
func (s *Sorter) newPipeline(stage Stage, sources []recsort.Source) *pipeline {
	p := &pipeline{sorter: s, stage: stage, stop: make(chan struct{})}
	for _, source := range sources {
		p.total += source.Size()
	}
	return p
}

func (p *pipeline) close() {
	close(p.stop)
	p.running.Wait()
}

// workersFor returns how many workers should merge that many sources: 0 if they are too
// small to be worth a goroutine.
func (p *pipeline) workersFor(sources int) int {
	s, m := p.sorter, &p.sorter.store.memory
	if m.workers == 1 || sources == 1 || p.total <= 2*int64(m.chunk) {
		return 0
	}
	_ = s.sorting.addWorkers(sources / 2) // cannot fail, as there is a first worker
	return min(sources/2, len(s.sorting.workers))
}

// spread starts n workers, each on a group of neighbouring sources, and returns what
// they give.
func (p *pipeline) spread(sources []recsort.Source, n int, ahead readAhead) (pipes []recsort.Source) {
	s := p.sorter
	for _, group := range divide(sources, p.total, n) {
		pipe := newPipe(s.newMerger(p.stage, group, nil), s.sorting.workers[p.pipes].scratch, s.store.memory.frame)
		s.store.runners.start(&p.running, func() { pipe.fill(p.stop, ahead) })
		p.pipes, pipes = p.pipes+1, append(pipes, pipe)
	}
	return pipes
}

// merge hands consume the records of sources, in order. Each worker merges a group of
// neighbouring sources, and this goroutine merges what they give. In a typed scan a
// worker does that last merge too, and calls ahead, which may be nil.
func (s *Sorter) merge(ctx context.Context, stage Stage, sources []recsort.Source, ahead readAhead, consume func(stream) error) error {
	p := s.newPipeline(stage, sources)
	defer p.close()
	if workers := p.workersFor(len(sources)); workers > 0 && s.isTyped && stage == Scanning {
		if workers > 2 {
			sources = p.spread(sources, workers-1, nil)
		}
		sources = p.spread(sources, 1, ahead)
	} else if workers > 0 {
		sources = p.spread(sources, workers, nil)
	}
	// A run must be cut into frames, even if it has just one source.
	last, m := sources[0], &s.store.memory
	if len(sources) > 1 || stage != Scanning && p.pipes == 0 {
		last = s.newMerger(stage, sources, s.sorting.workers[0].scratch[m.chunk:][:m.frame])
	}
	return consume(s.store.withProgress(ctx, stage, p.total, catchingPanics(last.Next)))
}

// catchingPanics wraps a stream that calls functions of an Order, as catchPanic does.
func catchingPanics(next stream) stream {
	return func() (strip []byte, err error) {
		catchPanic(&err, func() (err error) {
			strip, err = next()
			return err
		})
		return strip, err
	}
}

func (s *Sorter) newMerger(stage Stage, sources []recsort.Source, out []byte) *recsort.Merger {
	merger := recsort.NewMerger(s.order, sources, out)
	if stage == Scanning {
		merger.StartSmall() // the loop may stop after a few records
	}
	return merger
}

// divide cuts sources into at most n groups of about equal size.
func divide(sources []recsort.Source, total int64, n int) (groups [][]recsort.Source) {
	for ; n > 1 && len(sources) > 1; n-- {
		count, size := 1, sources[0].Size()
		for ; count < len(sources)-1 && size+sources[count].Size()/2 <= total/int64(n); count++ {
			size += sources[count].Size()
		}
		groups, sources, total = append(groups, sources[:count]), sources[count:], total-size
	}
	return append(groups, sources)
}
