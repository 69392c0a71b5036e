package sampler

import (
	"errors"
	"fmt"
	"math"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/guard"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	redZone = 16

	// A larger block is not poisoned, since that would make all of it resident.
	mostPoisoned    = 8 << 20
	mostQuarantined = 16 << 20

	// A guard costs system calls. Where every block is checked, the first guardsAtFirst
	// blocks are all guarded, and after that one in laterGuardEvery. The rest are poisoned.
	guardsAtFirst   = 1 << 15
	laterGuardEvery = 32
)

// A checkedBlock is what the pieces of one checked allocation share.
type checkedBlock struct {
	addr      uintptr
	size      int
	live      int // bytes
	allocated *registry.Site
	source    []byte       // what the Source gave
	guarded   *guard.Block // or nil, if the block lies in source
	next      *checkedBlock
}

// A quarantine is a queue of poisoned blocks.
type quarantine struct {
	oldest, newest *checkedBlock
	bytes          int
}

//go:norace
func (b *checkedBlock) end() uintptr { return b.addr + uintptr(b.size) }

// redZone returns the accessible bytes after the block.
//
//go:norace
func (b *checkedBlock) redZone() []byte {
	if b.guarded == nil {
		return b.source[b.size:]
	}
	pages := b.guarded.Pages()
	return pages[b.end()-xunsafe.Address(pages):]
}

// AllocChecked returns a guarded or poisoned block of n > 0 bytes. If only some
// blocks are checked and no guard is available, it returns an unchecked one.
//
//go:norace
func (w *Sampler) AllocChecked(from Source, due Due, n, align int, zero bool) ([]byte, error) {
	s, r := w.Settings(), record{size: n, allocated: registry.Here()}
	if due.Sample {
		r.weight = weightOf(s, n)
	}
	extra := 0
	if s.ChecksAll() && r.size <= math.MaxInt-redZone {
		extra = redZone
	}
	source, err := from.AllocWatched(r.size+extra, align, zero)
	if errors.Is(err, memyard.ErrOutOfMemory) && w.drainQuarantine(from, 0) {
		source, err = from.AllocWatched(r.size+extra, align, zero)
	}
	if err != nil {
		return nil, err
	}
	b := &checkedBlock{addr: xunsafe.Address(source), size: r.size, live: r.size, allocated: r.allocated, source: source}
	w.lock()
	w.liveOffset -= int64(extra)
	if w.checks++; !s.ChecksAll() || w.checks <= guardsAtFirst || w.checks%laterGuardEvery == 0 {
		if b.guarded = guard.Alloc(w.owner, r.allocated, r.size, align, s.GuardMemory); b.guarded != nil {
			b.addr = b.guarded.Addr
		}
	}
	if r.addr = b.addr; b.guarded != nil || extra > 0 {
		r.checked = b
		w.checked.Live += int64(n)
		w.checked.Allocs++
	}
	Poison(b.redZone())
	w.unlock()

	if r.checked != nil || r.weight > 0 {
		w.add(r)
	}
	bytes := xunsafe.BytesAt(b.addr, b.size)
	if b.guarded != nil {
		xunsafe.RaceAlloc(bytes)
	}
	if !zero && r.checked != nil && b.size <= mostPoisoned {
		Poison(bytes) // so that code which counts on zeros fails here too
	}
	return bytes, nil
}

// freePiece frees a live piece of a checked block. The caller holds the lock, which
// freePiece releases.
//
//go:norace
func (w *Sampler) freePiece(from Source, piece *record, site *registry.Site) {
	b, size := piece.checked, piece.size
	xunsafe.RaceFreeHidden(piece.addr, size)
	b.live -= size
	invariant.NotNegative(b.live, "the live bytes of a checked block")
	w.liveOffset -= int64(size)
	w.freesOffset++
	w.checked.Live -= int64(size)
	w.checked.Frees++
	piece.freed = site
	if piece.poisoned = b.size <= mostPoisoned && (b.guarded == nil || b.live > 0); piece.poisoned {
		Poison(xunsafe.BytesAt(piece.addr, size))
	}
	if before := w.records.floor(piece.addr - 1); before != nil && before.checked == b && before.freed == site && before.poisoned == piece.poisoned {
		w.records.remove(piece)
		before.size += size
	}
	if b.live > 0 {
		w.unlock()
		return
	}

	damage := b.findOverflow()
	if b.guarded == nil && b.size <= mostPoisoned {
		w.quarantine.push(b)
		w.unlock()
		w.reportDamage(damage)
		w.drainQuarantine(from, mostQuarantined)
		return
	}
	later := w.dropPieces(b)
	if b.guarded != nil {
		b.guarded.Free(site)
	}
	w.unlock()
	w.reportDamage(damage)
	w.reportDamage(later)
	release(from, b)
}

//go:norace
func (q *quarantine) push(b *checkedBlock) {
	if q.oldest == nil {
		q.oldest = b
	} else {
		q.newest.next = b
	}
	q.newest = b
	q.bytes += b.cost()
}

// cost is what the block counts for in the quarantine. That includes its records,
// or a quarantine of tiny blocks would fill the Go heap.
//
//go:norace
func (b *checkedBlock) cost() int { return len(b.source) + 160 }

// drainQuarantine frees the oldest blocks until at most keep bytes are left, and
// reports whether there were any.
//
//go:norace
func (w *Sampler) drainQuarantine(from Source, keep int) (freedAny bool) {
	for {
		w.lock()
		b := w.quarantine.oldest
		if w.quarantine.bytes <= keep {
			w.unlock()
			return freedAny
		}
		w.quarantine.oldest = b.next
		w.quarantine.bytes -= b.cost()
		invariant.NotNegative(w.quarantine.bytes, "the bytes in quarantine")
		damage := w.dropPieces(b)
		w.unlock()
		w.reportDamage(damage)
		release(from, b)
		freedAny = true
	}
}

// dropPieces forgets a block that is about to be released, and checks its poison.
//
//go:norace
func (w *Sampler) dropPieces(b *checkedBlock) (found damage) {
	for addr := b.addr; addr < b.end(); {
		piece := w.records.at(addr)
		if found.block == nil {
			found = piece.findLateWrite()
		}
		addr = piece.end()
		w.records.remove(piece)
	}
	w.liveOffset += int64(len(b.source))
	w.freesOffset--
	return found
}

//go:norace
func release(from Source, b *checkedBlock) {
	xunsafe.RaceAlloc(b.source)    // the Source frees it again, maybe on another goroutine
	_ = from.FreeWatched(b.source) // only a free that came too late to be caught makes this fail
}

// damage is a byte of poison that was overwritten. The zero value is none.
type damage struct {
	block  *checkedBlock
	offset int
	freed  *registry.Site // nil for a write past the end
}

//go:norace
func (b *checkedBlock) findOverflow() damage {
	if i := firstUnpoisoned(b.redZone()); i >= 0 {
		return damage{block: b, offset: b.size + i}
	}
	return damage{}
}

//go:norace
func (r *record) findLateWrite() damage {
	if r.poisoned {
		if i := firstUnpoisoned(xunsafe.BytesAt(r.addr, r.size)); i >= 0 {
			return damage{r.checked, int(r.addr-r.checked.addr) + i, r.freed}
		}
	}
	return damage{}
}

//go:norace
func (w *Sampler) reportDamage(d damage) {
	if d.block == nil {
		return
	}
	misuse := "write past the end"
	if d.freed != nil {
		misuse = "write after free"
	}
	w.Report(fmt.Errorf("%w: %s, at byte %d of %s", memyard.ErrCorruption, misuse, d.offset,
		w.history(d.block.addr, d.block.size, d.block.allocated, d.freed)))
}
