package records

import "github.com/memyard/memyard/internal/engine/recsort"

// pipeDepth is how many frames a worker may merge ahead. They take at most half
// of its scratch.
const pipeDepth = 4

// A pipe is the source of what a merger gives on another goroutine.
type pipe struct {
	merger *recsort.Merger
	empty  chan []byte
	full   chan pipeItem
	err    error // why full was closed

	held     pipeItem
	returned chan struct{} // says that a lent strip has been read
}

// A pipeItem carries a strip through a pipe. The strip is in frame or, if it is one
// record that is larger, still in the memory of its source, which is lent until read.
type pipeItem struct{ strip, frame []byte }

func (p pipeItem) isLent() bool { return len(p.strip) > len(p.frame) }

func newPipe(merger *recsort.Merger, memory []byte, frame int) *pipe {
	p := &pipe{
		merger:   merger,
		empty:    make(chan []byte, pipeDepth),
		full:     make(chan pipeItem, pipeDepth),
		returned: make(chan struct{}, 1),
	}
	for i := range pipeDepth {
		p.empty <- memory[i*frame:][:frame]
	}
	return p
}

// A readAhead sees each strip of a pipe in turn, on the pipe's goroutine and before its
// reader does. hasTime says that the reader has other strips to go through first. When
// it sees a strip, the reader is done with the one pipeDepth before it.
type readAhead func(strip []byte, hasTime bool)

// fill merges until the end, an error, or stop.
func (p *pipe) fill(stop <-chan struct{}, ahead readAhead) {
	defer close(p.full)
	catchPanic(&p.err, func() (err error) {
		for {
			var next pipeItem
			select {
			case next.frame = <-p.empty:
			case <-stop:
				return nil
			}
			if next.strip, err = p.merger.NextInto(next.frame); len(next.strip) == 0 {
				return err
			}
			if ahead != nil {
				ahead(next.strip, len(p.full) >= pipeDepth/2 && !next.isLent())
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
