package pages

import (
	"slices"

	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Trim gives back every granule whose pages are all idle.
func (p *Pool) Trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trim()
}

// TryTrim is Trim for account.Options, which may be called from inside Take.
func (p *Pool) TryTrim() {
	if p.mu.TryLock() {
		defer p.mu.Unlock()
		p.trim()
	}
}

func (p *Pool) trim() {
	if invariant.Enabled {
		defer p.check()
	}
	var idle []Ref
	for p.idle != 0 {
		idle = append(idle, p.pop())
	}
	slices.Sort(idle)
	for len(idle) > 0 {
		granules := p.leadingGranules(idle)
		if granules == 0 {
			p.push(idle[0])
			idle = idle[1:]
			continue
		}
		p.decommit(idle[0], granules)
		idle = idle[granules*(p.granuleSize/p.options.PageSize):]
	}
}

// leadingGranules returns how many whole, adjacent granules of one mapping the sorted
// pages begin with.
func (p *Pool) leadingGranules(pages []Ref) (granules int) {
	perGranule, first := p.granuleSize/p.options.PageSize, pages[0]
	if int(first%mappingSize)%p.granuleSize != 0 {
		return 0
	}
	for last := perGranule - 1; last < len(pages); last += perGranule {
		if pages[last] != first+Ref(granules*p.granuleSize+(perGranule-1)*p.options.PageSize) || pages[last]/mappingSize != first/mappingSize {
			break
		}
		granules++
	}
	return granules
}

func (p *Pool) decommit(start Ref, granules int) {
	mapping := int(start / mappingSize)
	sampler.Of(p.account).Forget(uintptr(p.At(start)), granules*p.granuleSize)
	p.account.Decommit(p.Bytes(start, granules*p.granuleSize))
	p.committed -= int64(granules * p.granuleSize)
	invariant.NotNegative(p.committed, "the committed bytes of a page pool")
	for i := range granules {
		p.granules[mapping].flip(int(start%mappingSize)/p.granuleSize + i)
	}
	p.firstGap = min(p.firstGap, mapping)
	p.unmapIfUnused(mapping)
}

func (p *Pool) unmapIfUnused(mapping int) {
	if p.mappings[mapping] != 0 && p.granules[mapping] == (granuleSet{}) {
		sampler.Of(p.account).Forget(p.mappings[mapping], mappingSize)
		p.account.Reserved.Add(-mappingSize)
		vmem.Release(xunsafe.BytesAt(p.mappings[mapping], mappingSize))
		p.mappings[mapping] = 0
		p.firstUnmapped = min(p.firstUnmapped, mapping)
	}
}

// Reset gives back all memory, taken pages too.
func (p *Pool) Reset() {
	p.ahead.Lock()
	defer p.ahead.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if invariant.Enabled {
		p.check()
	}
	for mapping := range p.granules {
		p.granules[mapping] = granuleSet{}
		p.unmapIfUnused(mapping)
	}
	p.account.Refund(account.Mapped, p.committed)
	p.committed, p.granules, p.firstGap, p.idle, p.refusals = 0, nil, 1, 0, 0
	p.idleBytes, p.aheadPause = 0, 0
	p.full.Store(false)
}
