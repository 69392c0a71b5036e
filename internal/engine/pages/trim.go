package pages

import (
	"slices"

	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Release is GiveAll and then Trim.
func (p *Pool) Release(l *List) (freed int64) {
	p.GiveAll(l)
	return p.Trim()
}

// Trim decommits every granule whose pages are all idle. It holds the lock for one
// batch or one mapping at a time, and looks only where pages were given back since
// the last Trim.
func (p *Pool) Trim() (freed int64) {
	p.awaitFetch()
	// The count keeps a busy owner from holding Trim here for ever.
	for batches := p.Idle()/(batch*Align) + 1; batches > 0 && p.sortRecent(); {
		batches--
	}
	for more := true; more; {
		p.mu.Lock()
		if more = len(p.untrimmed) > 0; more {
			index := p.untrimmed[len(p.untrimmed)-1]
			p.untrimmed = p.untrimmed[:len(p.untrimmed)-1]
			freed += p.trimMapping(int(index))
		} else if invariant.Enabled && freed >= mappingSize {
			p.check()
		}
		p.mu.Unlock()
	}
	return freed
}

// sortRecent moves a batch of recent pages to the stacks of their mappings, and
// reports whether any are left.
func (p *Pool) sortRecent() (more bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := 0; i < batch && p.recent != 0; i++ {
		page := p.recent
		index := int32(page / mappingSize)
		m := &p.mappings[index]
		p.recent = *p.link(page)
		*p.link(page), m.idle = m.idle, page
		if !m.isListed {
			p.withIdle, m.isListed = append(p.withIdle, index), true
		}
		if !m.isUntrimmed {
			p.untrimmed, m.isUntrimmed = append(p.untrimmed, index), true
		}
	}
	return p.recent != 0
}

func (p *Pool) trimMapping(index int) (freed int64) {
	m, idle := &p.mappings[index], make([]Ref, 0, batch)
	for m.isUntrimmed = false; m.idle != 0; m.idle = *p.link(m.idle) {
		idle = append(idle, m.idle)
	}
	slices.Sort(idle)
	for len(idle) > 0 {
		granules := p.leadingGranules(idle)
		if granules == 0 {
			*p.link(idle[0]), m.idle = m.idle, idle[0]
			idle = idle[1:]
			continue
		}
		if granules = int(min(int64(granules), p.trimmableGranules())); granules == 0 {
			p.leaveForNextTrim(idle)
			break
		}
		p.decommit(idle[0], granules)
		freed += int64(granules * p.granuleSize)
		idle = idle[granules*(p.granuleSize/p.options.PageSize):]
	}
	return freed
}

func (p *Pool) leaveForNextTrim(idle []Ref) {
	for _, page := range idle {
		*p.link(page), p.recent = p.recent, page
	}
	p.account.NoteIdle()
}

// leadingGranules returns how many whole, adjacent granules the sorted pages of one
// mapping begin with.
func (p *Pool) leadingGranules(pages []Ref) (granules int) {
	perGranule, first := p.granuleSize/p.options.PageSize, pages[0]
	if int(first%mappingSize)%p.granuleSize != 0 {
		return 0
	}
	for last := perGranule - 1; last < len(pages); last += perGranule {
		if pages[last] != first+Ref(granules*p.granuleSize+(perGranule-1)*p.options.PageSize) {
			break
		}
		granules++
	}
	return granules
}

// decommit gives back idle granules whose pages are on no stack.
func (p *Pool) decommit(start Ref, granules int) {
	index, size := int(start/mappingSize), granules*p.granuleSize
	sampler.Of(p.account).Forget(uintptr(p.At(start)), size)
	if p.mappings[index].isWhole {
		p.breakUp(start, size)
	}
	p.account.Decommit(p.Bytes(start, size))
	invariant.NotNegative(p.committed.Add(-int64(size)), "the committed bytes of a page pool")
	p.idleBytes.Add(-int64(granules * (p.granuleSize - p.granuleSize%p.options.PageSize)))
	for i := range granules {
		p.mappings[index].committed.flip(int(start%mappingSize)/p.granuleSize + i)
	}
	p.firstGap = min(p.firstGap, index)
	p.releaseIfUnused(index)
}

func (p *Pool) releaseIfUnused(index int) {
	if address := p.address(index); address != 0 && p.mappings[index].committed == (granuleSet{}) {
		release(p.account, address)
		(*p.addresses.Load())[index] = 0
		p.firstUnmapped = min(p.firstUnmapped, index)
	}
}

func release(a *account.Account, address uintptr) {
	sampler.Of(a).Forget(address, mappingSize)
	a.Reserved.Add(-mappingSize)
	vmem.Release(xunsafe.BytesAt(address, mappingSize))
}
