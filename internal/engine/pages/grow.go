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
	if !p.limitAllows(p.slabSize) {
		p.full.Store(true)
		return ErrFull
	}
	if p.refusals > 0 && !budget.HasRoomAgain(p.refusal) {
		p.refusals--
		return p.refusal
	}
	err := account.Retry(p.commitSlab(), p.commitSlab)
	if err != nil && p.options.Limit > 0 {
		p.refusal, p.refusals = err, patience
	}
	return err
}

func (p *Pool) limitAllows(more int) bool {
	return p.options.Limit == 0 || p.committed+int64(more) <= p.options.Limit
}

// commitSlab makes the pages of the lowest uncommitted slab idle.
func (p *Pool) commitSlab() error {
	for p.firstGap < len(p.slabs) && p.slabs[p.firstGap].firstMissing() == chunkSize/p.slabSize {
		p.firstGap++
	}
	if err := p.mapChunk(p.firstGap); err != nil {
		return err
	}
	start := Ref(p.firstGap)*chunkSize + Ref(p.slabs[p.firstGap].firstMissing()*p.slabSize)
	if err := p.commit(start, p.slabSize); err != nil {
		return err
	}
	p.pushAll(start, p.slabSize)
	return nil
}

// commit commits whole slabs of a mapped chunk.
func (p *Pool) commit(start Ref, size int) error {
	chunk := int(start / chunkSize)
	if err := p.account.Commit(p.Bytes(start, size)); err != nil {
		p.unmapIfUnused(chunk)
		return err
	}
	for slab := start; slab < start+Ref(size); slab += Ref(p.slabSize) {
		p.growth.Add(sampler.Of(p.account), p.Bytes(slab, p.slabSize), p.committed)
		p.slabs[chunk].flip(int(slab%chunkSize) / p.slabSize)
	}
	p.committed += int64(size)
	return nil
}

func (p *Pool) pushAll(start Ref, size int) {
	for i := size/p.options.PageSize - 1; i >= 0; i-- {
		p.push(start + Ref(i*p.options.PageSize))
	}
}

func (p *Pool) mapChunk(chunk int) error {
	if chunk == MaxBytes/chunkSize {
		return fmt.Errorf("%w: 4 TiB are in use", memyard.ErrOutOfMemory)
	}
	for len(p.slabs) <= chunk {
		p.slabs = append(p.slabs, slabSet{})
	}
	if chunk == len(p.chunks) {
		p.chunks = append(p.chunks, 0)
	}
	if p.chunks[chunk] != 0 {
		return nil
	}
	align := 0
	if p.options.HugePages || p.options.HugeWhenLarge {
		align = chunkSize
	}
	mapping, err := vmem.Reserve(chunkSize, align)
	if err != nil {
		return account.Refused(err)
	}
	if p.options.HugePages {
		vmem.UseHugePages(mapping)
	}
	p.chunks[chunk] = xunsafe.Address(mapping)
	p.account.Reserved.Add(chunkSize)
	return nil
}
