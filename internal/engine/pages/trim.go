package pages

import (
	"slices"

	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Trim gives back every slab whose pages are all idle.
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
	var idle []Ref
	for p.idle != 0 {
		idle = append(idle, p.pop())
	}
	slices.Sort(idle)
	for len(idle) > 0 {
		slabs := p.leadingSlabs(idle)
		if slabs == 0 {
			p.push(idle[0])
			idle = idle[1:]
			continue
		}
		p.decommit(idle[0], slabs)
		idle = idle[slabs*(p.slabSize/p.options.PageSize):]
	}
}

// leadingSlabs returns how many whole, adjacent slabs of one chunk the sorted
// pages begin with.
func (p *Pool) leadingSlabs(pages []Ref) (slabs int) {
	perSlab, first := p.slabSize/p.options.PageSize, pages[0]
	if int(first%chunkSize)%p.slabSize != 0 {
		return 0
	}
	for last := perSlab - 1; last < len(pages); last += perSlab {
		if pages[last] != first+Ref(slabs*p.slabSize+(perSlab-1)*p.options.PageSize) || pages[last]/chunkSize != first/chunkSize {
			break
		}
		slabs++
	}
	return slabs
}

func (p *Pool) decommit(start Ref, slabs int) {
	chunk := int(start / chunkSize)
	sampler.Of(p.account).Forget(uintptr(p.At(start)), slabs*p.slabSize)
	p.account.Decommit(p.Bytes(start, slabs*p.slabSize))
	p.committed -= int64(slabs * p.slabSize)
	for i := range slabs {
		p.slabs[chunk].flip(int(start%chunkSize)/p.slabSize + i)
	}
	p.firstGap = min(p.firstGap, chunk)
	p.unmapIfUnused(chunk)
}

func (p *Pool) unmapIfUnused(chunk int) {
	if p.chunks[chunk] != 0 && p.slabs[chunk] == (slabSet{}) {
		sampler.Of(p.account).Forget(p.chunks[chunk], chunkSize)
		p.account.Reserved.Add(-chunkSize)
		vmem.Release(xunsafe.BytesAt(p.chunks[chunk], chunkSize))
		p.chunks[chunk] = 0
		p.firstUnmapped = min(p.firstUnmapped, chunk)
	}
}

// Reset gives back all memory, taken pages too.
func (p *Pool) Reset() {
	p.ahead.Lock()
	defer p.ahead.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for chunk := range p.slabs {
		p.slabs[chunk] = slabSet{}
		p.unmapIfUnused(chunk)
	}
	p.account.Refund(account.Mapped, p.committed)
	p.committed, p.slabs, p.firstGap, p.idle, p.refusals = 0, nil, 1, 0, 0
	p.idleBytes, p.aheadPause = 0, 0
	p.full.Store(false)
}
