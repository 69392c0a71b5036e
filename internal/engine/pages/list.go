package pages

import "unsafe"

// LinkSize is how many bytes at the start of a page a List uses.
const LinkSize = int(unsafe.Sizeof(Ref(0)))

// A List holds taken pages in order, linked by their first word. It has no Go
// pointer, so it may itself be stored in a page. The zero List is empty.
type List struct {
	first, last Ref
	count       int64
}

// Len returns the number of pages.
func (l *List) Len() int { return int(l.count) }

// First returns the first page, or 0.
func (l *List) First() Ref { return l.first }

// Next returns the page after this one in its List, or 0.
func (p *Pool) Next(page Ref) Ref { return *p.link(page) }

// Append adds a taken page to the end of l.
func (p *Pool) Append(l *List, page Ref) {
	if l.count == 0 {
		l.first = page
	} else {
		*p.link(l.last) = page
	}
	*p.link(page), l.last = 0, page
	l.count++
}

// shift removes the first page of l, which must have one.
func (p *Pool) shift(l *List) Ref {
	page := l.first
	l.first = p.Next(page)
	l.count--
	return page
}

// TakeIdle moves idle pages to l until it has the given number, or none is idle.
func (p *Pool) TakeIdle(l *List, pages int) {
	for l.Len() < pages && p.Idle() > 0 {
		p.mu.Lock()
		for end := min(pages, l.Len()+batch); l.Len() < end && p.Idle() > 0; {
			p.Append(l, p.pop())
		}
		p.mu.Unlock()
	}
}

// GiveAll takes back the pages of l in constant time, and empties it.
func (p *Pool) GiveAll(l *List) {
	if l.count == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	*p.link(l.last), p.recent = p.recent, l.first
	p.noteIdle(l.count)
	*l = List{}
}
