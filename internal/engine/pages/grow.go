package pages

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/budget"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

func (p *Pool) grow() error {
	if !p.limitAllows(p.granuleSize) {
		p.full.Store(true)
		return ErrFull
	}
	if p.refusals > 0 && !budget.HasRoomAgain(p.refusal) {
		p.refusals--
		return p.refusal
	}
	err := account.Retry(p.commitGranule(), p.commitGranule)
	if err != nil && p.options.Limit > 0 {
		p.refusal, p.refusals = err, patience
	}
	return err
}

func (p *Pool) limitAllows(more int) bool {
	return p.options.Limit == 0 || p.committed+int64(more) <= p.options.Limit
}

// commitGranule makes the pages of the lowest uncommitted granule idle.
func (p *Pool) commitGranule() error {
	for p.firstGap < len(p.granules) && p.granules[p.firstGap].firstMissing() == mappingSize/p.granuleSize {
		p.firstGap++
	}
	if err := p.reserveMapping(p.firstGap); err != nil {
		return err
	}
	start := Ref(p.firstGap)*mappingSize + Ref(p.granules[p.firstGap].firstMissing()*p.granuleSize)
	if err := p.commit(start, p.granuleSize); err != nil {
		return err
	}
	p.pushAll(start, p.granuleSize)
	return nil
}

// commit commits whole granules of a mapped mapping.
func (p *Pool) commit(start Ref, size int) error {
	mapping := int(start / mappingSize)
	if err := p.account.Commit(p.Bytes(start, size)); err != nil {
		p.unmapIfUnused(mapping)
		return err
	}
	for granule := start; granule < start+Ref(size); granule += Ref(p.granuleSize) {
		p.growth.Add(sampler.Of(p.account), p.Bytes(granule, p.granuleSize), p.committed)
		p.granules[mapping].flip(int(granule%mappingSize) / p.granuleSize)
	}
	p.committed += int64(size)
	return nil
}

func (p *Pool) pushAll(start Ref, size int) {
	for i := size/p.options.PageSize - 1; i >= 0; i-- {
		p.push(start + Ref(i*p.options.PageSize))
	}
}

func (p *Pool) reserveMapping(mapping int) error {
	if mapping == MaxBytes/mappingSize {
		return fmt.Errorf("%w: 4 TiB are in use", memyard.ErrOutOfMemory)
	}
	for len(p.granules) <= mapping {
		p.granules = append(p.granules, granuleSet{})
	}
	if mapping == len(p.mappings) {
		p.mappings = append(p.mappings, 0)
	}
	if p.mappings[mapping] != 0 {
		return nil
	}
	align := 0
	if p.options.HugePages || p.options.HugeWhenLarge {
		align = mappingSize
	}
	reserved, err := vmem.Reserve(mappingSize, align)
	if err != nil {
		return account.Refused(err)
	}
	if p.options.HugePages {
		vmem.UseHugePages(reserved)
	}
	p.mappings[mapping] = xunsafe.Address(reserved)
	p.account.Reserved.Add(mappingSize)
	return nil
}
