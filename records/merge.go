package records

import (
	"context"
	"sync"

	"github.com/memyard/memyard/internal/engine/recsort"
)

// pipeDepth is how many frames a worker may merge ahead. They take at most half
// of its scratch.
const pipeDepth = 4

// merge hands consume the records of sources, in order. Each worker merges a
// share of neighbouring sources, and this goroutine merges what they give.
func (s *Sorter) merge(ctx context.Context, stage Stage, sources []recsort.Source, consume func(stream) error) error {
	m := &s.store.memory
	var total int64
	for _, source := range sources {
		total += source.Size()
	}
	var running sync.WaitGroup
	stop := make(chan struct{})
	defer running.Wait()
	defer close(stop)

	if m.workers > 1 && len(sources) > 1 && total > 2*int64(m.chunk) {
		wanted := len(sources) / 2
		_ = s.crew.hire(wanted) // cannot fail, as there is a first worker
		shares := divide(sources, total, min(wanted, len(s.crew.workers)))
		sources = nil
		for i, share := range shares {
			p := newPipe(s.newMerger(stage, share, nil), s.crew.workers[i].scratch, m.frame)
			running.Go(func() { p.fill(stop) })
			sources = append(sources, p)
		}
	}
	// A run must be cut into frames, even if it has just one source.
	last := sources[0]
	if _, framed := last.(*pipe); len(sources) > 1 || stage != Scanning && !framed {
		last = s.newMerger(stage, sources, s.crew.workers[0].scratch[m.chunk:][:m.frame])
	}
	return consume(s.store.watched(ctx, stage, total, func() (strip []byte, err error) {
		guard(&err, func() (err error) {
			strip, err = last.Next()
			return err
		})
		return strip, err
	}))
}

func (s *Sorter) newMerger(stage Stage, sources []recsort.Source, out []byte) *recsort.Merger {
	merger := recsort.NewMerger(s.order, sources, out)
	if stage == Scanning {
		merger.StartSmall() // the loop may stop after a few records
	}
	return merger
}

// divide cuts sources into at most n shares of about equal size.
func divide(sources []recsort.Source, total int64, n int) (shares [][]recsort.Source) {
	for ; n > 1 && len(sources) > 1; n-- {
		count, size := 1, sources[0].Size()
		for ; count < len(sources)-1 && size+sources[count].Size()/2 <= total/int64(n); count++ {
			size += sources[count].Size()
		}
		shares, sources, total = append(shares, sources[:count]), sources[count:], total-size
	}
	return append(shares, sources)
}

// A pipe is the source of what a merger gives on another goroutine.
type pipe struct {
	merger *recsort.Merger
	empty  chan []byte
	full   chan parcel
	err    error // why full was closed

	held     parcel
	returned chan struct{} // says that a lent strip has been read
}

// A parcel carries a strip through a pipe. The strip is in frame or, if it is one
// record that is larger, still in the memory of its source, which is lent until read.
type parcel struct{ strip, frame []byte }

func (p parcel) isLent() bool { return len(p.strip) > len(p.frame) }

func newPipe(merger *recsort.Merger, memory []byte, frame int) *pipe {
	p := &pipe{
		merger:   merger,
		empty:    make(chan []byte, pipeDepth),
		full:     make(chan parcel, pipeDepth),
		returned: make(chan struct{}, 1),
	}
	for i := range pipeDepth {
		p.empty <- memory[i*frame:][:frame]
	}
	return p
}

// fill merges until the end, an error, or stop.
func (p *pipe) fill(stop <-chan struct{}) {
	defer close(p.full)
	guard(&p.err, func() (err error) {
		for {
			var next parcel
			select {
			case next.frame = <-p.empty:
			case <-stop:
				return nil
			}
			if next.strip, err = p.merger.NextInto(next.frame); len(next.strip) == 0 {
				return err
			}
			p.full <- next
			if next.isLent() {
				select {
				case <-p.returned:
				case <-stop:
					return nil
				}
			}
		}
	})
}

func (p *pipe) Next() ([]byte, error) {
	if p.held.isLent() {
		p.returned <- struct{}{}
	}
	if p.held.frame != nil {
		p.empty <- p.held.frame
	}
	var ok bool
	if p.held, ok = <-p.full; !ok {
		return nil, p.err
	}
	return p.held.strip, nil
}

func (p *pipe) Size() int64 { return p.merger.Size() }
