package pages

import (
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// Reset gives back all memory, taken pages too.
func (p *Pool) Reset() { p.Unmap(p.Detach()) }

// Detached is memory that a pool no longer uses, and still counts as committed.
type Detached struct {
	addresses []uintptr
	mappings  []mapping
}

// Detach is the quick half of Reset: it forgets every page. The owner can then release
// its locks before the slow half, Unmap.
func (p *Pool) Detach() Detached {
	p.awaitBackground()
	p.ahead.Lock()
	defer p.ahead.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if invariant.Enabled {
		p.check()
	}
	d := Detached{mappings: p.mappings}
	if old := p.addresses.Load(); old != nil {
		d.addresses = *old
		p.addresses.Store(new(make([]uintptr, len(*old))))
	}
	p.mappings, p.stocked, p.untrimmed, p.leaving = nil, nil, nil, p.Committed()
	p.firstGap, p.firstUnmapped, p.recent, p.aheadPause = 1, 1, 0, 0
	p.AskAgain()
	p.idleBytes.Store(0)
	return d
}

// Unmap gives detached memory back to the OS.
func (p *Pool) Unmap(d Detached) {
	for index, m := range d.mappings {
		if d.addresses[index] == 0 {
			continue
		}
		p.release(d.addresses[index])
		size := p.committedIn(&m)
		p.mu.Lock()
		p.account.Refund(account.Mapped, size)
		p.committed.Add(-size)
		p.leaving -= size
		p.full.Store(false)
		p.mu.Unlock()
	}
}
