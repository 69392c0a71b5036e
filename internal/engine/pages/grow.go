package pages

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

var errNoMoreRefs = fmt.Errorf("%w: 4 TiB are in use", memyard.ErrOutOfMemory)

// grow commits the lowest uncommitted granule and makes its pages idle. The caller
// holds p.mu, as it does for everything in this file.
func (p *Pool) grow() error {
	if !p.limitAllows(p.granuleSize) {
		p.full.Store(true)
		return ErrFull
	}
	for p.firstGap < len(p.mappings) && p.mappings[p.firstGap].committed.firstMissing() == mappingSize/p.granuleSize {
		p.firstGap++
	}
	if err := p.reserve(p.firstGap); err != nil {
		return err
	}
	start := Ref(p.firstGap)*mappingSize + Ref(p.mappings[p.firstGap].committed.firstMissing()*p.granuleSize)
	if err := p.commit(start, p.granuleSize); err != nil {
		return err
	}
	p.pushAll(start, p.granuleSize)
	return nil
}

func (p *Pool) limitAllows(more int) bool {
	return p.options.Limit == 0 || p.Committed()+int64(more) <= p.options.Limit
}

// commit commits whole granules of a reserved mapping.
func (p *Pool) commit(start Ref, size int) error {
	index := int(start / mappingSize)
	if err := p.account.Commit(p.Bytes(start, size)); err != nil {
		p.releaseIfUnused(index)
		return err
	}
	for granule := start; granule+Ref(p.granuleSize) <= start+Ref(size); granule += Ref(p.granuleSize) {
		p.growth.Add(sampler.Of(p.account), p.Bytes(granule, p.granuleSize), p.Committed())
		p.mappings[index].committed.flip(int(granule%mappingSize) / p.granuleSize)
	}
	p.committed.Add(int64(size))
	return nil
}

func (p *Pool) pushAll(start Ref, size int) {
	pages := size / p.options.PageSize
	for i := pages - 1; i >= 0; i-- {
		page := start + Ref(i*p.options.PageSize)
		*p.link(page), p.recent = p.recent, page
	}
	p.noteIdle(int64(pages))
}

// address returns where a mapping starts, or 0 if it is not reserved.
func (p *Pool) address(index int) uintptr {
	if addresses := *p.addresses.Load(); index < len(addresses) {
		return addresses[index]
	}
	return 0
}

// reserve gets address space for a mapping, unless it has some.
func (p *Pool) reserve(index int) error {
	if p.address(index) != 0 {
		return nil
	}
	if index == MaxBytes/mappingSize {
		return errNoMoreRefs
	}
	reserved, err := hugepage.Reserve(mappingSize, 0, p.policy.Grain())
	if err != nil {
		return account.Refused(err)
	}
	for len(p.mappings) <= index {
		p.mappings = append(p.mappings, mapping{})
	}
	if old := *p.addresses.Load(); index == len(old) {
		grown := make([]uintptr, 2*len(old))
		copy(grown, old)
		p.setAddresses(grown)
	}
	(*p.addresses.Load())[index] = xunsafe.Address(reserved)
	p.account.Reserved.Add(mappingSize)
	return nil
}
