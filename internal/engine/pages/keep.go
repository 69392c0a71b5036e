package pages

import (
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// Keep reports whether n bytes are committed. If so, Trim leaves the pool at least that
// much until Unkeep, so that no other owner can get them.
func (p *Pool) Keep(n int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Committed() < n {
		return false
	}
	p.kept += n
	return true
}

// GrowAndKeep is Keep for a pool that may have less. It asks the budget for the rest in one
// request, so other caches evict only if that gets it all. The caller may hold only outer locks.
func (p *Pool) GrowAndKeep(n int64) error {
	attempt := func() error { return p.tryGrowAndKeep(n) }
	return account.Retry(attempt(), account.OneCharge, attempt)
}

func (p *Pool) tryGrowAndKeep(n int64) (err error) {
	granule := int64(p.granuleSize)
	// The charge is only a test. After a refusal, Retry holds that many bytes for the next attempt.
	missing := (max(n-p.Committed(), 0) + granule - 1) / granule * granule
	if err := p.account.Charge(account.Mapped, missing); err != nil {
		return err
	}
	p.account.Refund(account.Mapped, missing)
	p.addKept(n)
	for isShort := true; isShort && err == nil; {
		p.mu.Lock()
		if isShort = p.Committed() < n; isShort {
			err = p.grow()
		}
		p.mu.Unlock()
	}
	if err != nil {
		p.Unkeep(n)
		p.Trim()
	}
	return err
}

// Unkeep undoes Keep or GrowAndKeep.
func (p *Pool) Unkeep(n int64) { p.addKept(-n) }

func (p *Pool) addKept(n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kept += n
	invariant.NotNegative(p.kept, "the kept bytes of a page pool")
}

// Trimmable returns the most that Trim could give back if every page were idle.
func (p *Pool) Trimmable() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.trimmableGranules() * int64(p.granuleSize)
}

func (p *Pool) trimmableGranules() int64 { return max(p.Committed()-p.kept, 0) / int64(p.granuleSize) }
