package pages

import (
	"sync/atomic"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// Detached is memory that a pool no longer uses, and still counts as committed.
type Detached struct {
	addresses []uintptr
	mappings  []mapping
}

// Detach forgets every page, taken ones too. It is quick, and the owner can then release
// its locks before the slow part, Unmap.
func (p *Pool) Detach() Detached {
	p.fetching.Lock()
	defer p.fetching.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if invariant.Enabled {
		p.check()
	}
	d := Detached{mappings: p.mappings}
	if old := p.addresses.Load(); old != nil {
		d.addresses = *old
		p.setAddresses(make([]uintptr, len(*old)))
	}
	p.mappings, p.withIdle, p.untrimmed, p.detached = nil, nil, nil, p.Committed()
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
		release(p.account, d.addresses[index])
		size := p.committedIn(&m)
		p.mu.Lock()
		p.account.Refund(account.Mapped, size)
		p.committed.Add(-size)
		p.detached -= size
		p.full.Store(false)
		p.mu.Unlock()
	}
}

// Mappings has the addresses of a pool's mappings, and does not keep the pool alive. So the
// collector can free an owner that gives out only copies, whatever its callbacks refer to.
//
// Such an owner must touch the pool's memory only under a lock that leads back to it. The
// unlock then keeps it alive until the last access.
type Mappings struct{ addresses atomic.Pointer[[]uintptr] }

// Free is the account's Abandoned hook. It unmaps everything and closes the account.
//
//go:norace // the collector, unseen by the detector, orders this after the owner's last call
func (m *Mappings) Free(a *account.Account) {
	for _, address := range *m.addresses.Load() {
		if address != 0 {
			release(a, address)
		}
	}
	a.Close()
}

func (p *Pool) setAddresses(addresses []uintptr) {
	if p.addresses.Store(&addresses); p.options.Mappings != nil {
		p.options.Mappings.addresses.Store(&addresses)
	}
}
