package image

import (
	"cmp"

	"github.com/memyard/memyard/internal/engine/layout"
)

// A Destination is the kind of memory that a node is built in.
type Destination uint8

// The destinations.
const (
	Writable Destination = iota // in the image, where numbers may change
	ReadOnly                    // in the image
	Ordinary                    // an allocation that the collector scans
)

// A Placement chooses the destination of each type in one value. It goes by the types and by
// the references between them that a walk has met: a type is ordinary if it may come to hold a
// pointer, if it refers to something that might point back, or if it leads to a type that is
// ordinary. The zero Placement is ready for use.
type Placement struct {
	why     map[*layout.Layout]string
	edges   map[edge]struct{}
	order   []edge // so that the reasons are the same in every run
	recent  [256]edge
	exclude []bool // by ID
}

type edge struct{ from, to *layout.Layout }

// NoteReference records that an allocation of one layout refers to one of another. from is nil
// for the root, which is an ordinary variable.
func (p *Placement) NoteReference(from, to *layout.Layout) {
	if from == nil {
		return
	}
	if e, recent := (edge{from, to}), &p.recent[(from.ID*31+to.ID)%uint32(len(p.recent))]; *recent != e {
		*recent = e
		p.addEdge(e)
	}
}

func (p *Placement) addEdge(e edge) {
	if p.edges == nil {
		p.edges = map[edge]struct{}{}
	}
	if _, ok := p.edges[e]; !ok {
		p.edges[e], p.order = struct{}{}, append(p.order, e)
	}
}

// Exclude keeps a layout, which may be nil, out of the image.
func (p *Placement) Exclude(l *layout.Layout, why string) {
	if l == nil || p.IsExcluded(l) {
		return
	}
	if p.why == nil {
		p.why = map[*layout.Layout]string{}
	}
	p.exclude = append(p.exclude, make([]bool, max(int(l.ID)+1-len(p.exclude), 0))...)
	p.exclude[l.ID], p.why[l] = true, why
}

// IsExcluded reports whether l is known so far to be ordinary.
func (p *Placement) IsExcluded(l *layout.Layout) bool {
	return l.Writes == layout.WritesPointers || l.Role == layout.OfMap && (l.Table == nil || l.Elem.HasSyncMap) ||
		int(l.ID) < len(p.exclude) && p.exclude[l.ID]
}

// Settle excludes all that leads to what is excluded.
func (p *Placement) Settle() {
	referrers := map[*layout.Layout][]*layout.Layout{}
	type step struct{ to, cause *layout.Layout }
	var todo []step
	for _, e := range p.order {
		if len(referrers[e.to]) == 0 && p.IsExcluded(e.to) {
			todo = append(todo, step{e.to, e.to})
		}
		referrers[e.to] = append(referrers[e.to], e.from)
	}
	for ; len(todo) > 0; todo = todo[1:] {
		for _, from := range referrers[todo[0].to] {
			if cause := todo[0].cause; !p.IsExcluded(from) {
				p.Exclude(from, "it leads to a "+cause.Type.String()+" that is ordinary")
				todo = append(todo, step{from, cause})
			}
		}
	}
}

func (p *Placement) destinationOf(l *layout.Layout) Destination {
	switch {
	case p.IsExcluded(l):
		return Ordinary
	case l.Writes != layout.WritesNothing:
		return Writable
	}
	return ReadOnly
}

func (p *Placement) whyExcluded(l *layout.Layout) string {
	if l.Role == layout.OfMap && l.Table == nil {
		return "the layout of maps is not known in this build"
	}
	if l.Role == layout.OfMap && l.Elem.HasSyncMap {
		return l.Elem.WhyWritten
	}
	return cmp.Or(l.WhyWritten, p.why[l])
}
