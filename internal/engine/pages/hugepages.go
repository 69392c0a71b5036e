package pages

import "github.com/memyard/memyard/internal/owner/hugepage"

// GrowAhead commits a whole mapping as one huge page, if the pool is large and has few
// idle pages. The OS may take milliseconds to supply one, so the caller should hold no lock.
// Other callers meanwhile take the idle pages that are left, or commit single granules.
func (p *Pool) GrowAhead() {
	if p.isLowOnPages.Load() {
		if start := p.beginFetch(); start != 0 {
			p.fetch(start)
		}
	}
}

// noteTake sets p.isLowOnPages when the next GrowAhead should add a huge page.
func (p *Pool) noteTake() {
	if p.aheadPause > 0 {
		p.aheadPause--
	} else if p.wantsHugePage() {
		p.isLowOnPages.Store(true)
	}
}

func (p *Pool) wantsHugePage() bool {
	// Detached memory must not count, or a pool that is being closed would grow again.
	return p.Idle() < mappingSize && p.limitAllows(mappingSize) &&
		p.policy.GrowsByHugePages(p.Committed()-p.detached, p.account.Room())
}

// beginFetch returns a mapping that the caller must pass to fetch, or 0.
func (p *Pool) beginFetch() Ref {
	if !p.fetching.TryLock() {
		return 0
	}
	start := p.commitMapping()
	if start == 0 {
		p.fetching.Unlock()
	}
	return start
}

// fetch makes a mapping resident, and its pages idle.
func (p *Pool) fetch(start Ref) {
	defer p.fetching.Unlock()
	hugepage.Fetch(p.Bytes(start, mappingSize)) // none of it is idle, so Trim leaves it

	p.mu.Lock()
	defer p.mu.Unlock()
	for granule := mappingSize/p.granuleSize - 1; granule >= 0; granule-- {
		p.pushAll(start+Ref(granule*p.granuleSize), p.granuleSize)
	}
	p.isFetching.Store(false)
}

// awaitFetch returns once the huge page that is being fetched, if any, is idle.
func (p *Pool) awaitFetch() {
	if p.isFetching.Load() {
		p.fetching.Lock()
		p.fetching.Unlock() //nolint:staticcheck // having held the lock is the point
	}
}

// MostIdle is Idle, with the huge page that is on its way, for which Trim waits.
func (p *Pool) MostIdle() int64 {
	if p.isFetching.Load() {
		return p.Idle() + mappingSize
	}
	return p.Idle()
}

// tailSize is what is left of a mapping after its last granule.
func (p *Pool) tailSize() int { return mappingSize % p.granuleSize }

// committedIn returns the bytes that a mapping counts for.
func (p *Pool) committedIn(m *mapping) int64 {
	if m.isWhole {
		return mappingSize
	}
	return int64(m.committed.count() * p.granuleSize)
}

// breakUp comes before the first granules of a huge page are decommitted, and gives back its tail.
func (p *Pool) breakUp(start Ref, size int) {
	index, tail := start/mappingSize, p.tailSize()
	p.mappings[index].isWhole = false
	if size+tail < mappingSize {
		hugepage.Split(p.Bytes(start, size))
	}
	if tail > 0 {
		p.account.Decommit(p.Bytes((index+1)*mappingSize-Ref(tail), tail))
		p.committed.Add(-int64(tail))
	}
}

// commitMapping returns the start of a new, wholly committed mapping, or 0. It asks
// no other owner to trim.
func (p *Pool) commitMapping() Ref {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isLowOnPages.Store(false)
	if !p.wantsHugePage() {
		return 0
	}
	for p.address(p.firstUnmapped) != 0 {
		p.firstUnmapped++
	}
	start := Ref(p.firstUnmapped) * mappingSize
	// If Trim has left gaps in many mappings, they are filled first, so that address
	// space stays in proportion to memory.
	isSparse := p.account.Reserved.Load() > p.Committed()+p.Committed()/8+mappingSize
	// A spent budget must know from the moment of the charge that it can have this memory back.
	p.isFetching.Store(true)
	p.account.NoteIdle()
	if isSparse || p.reserve(p.firstUnmapped) != nil || p.commit(start, mappingSize) != nil {
		p.isFetching.Store(false)
		p.aheadPause = refusalRepeats
		return 0
	}
	p.mappings[p.firstUnmapped].isWhole = true
	return start
}
