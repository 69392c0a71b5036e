package pages

import "github.com/memyard/memyard/internal/sys/vmem"

// GrowAhead commits a whole mapping as one huge page, if the pool has
// Options.HugeWhenLarge and few idle pages. The OS may take milliseconds to
// supply one, so the caller should hold no lock. Other callers meanwhile take the
// idle pages that are left, or commit single granules.
func (p *Pool) GrowAhead() {
	if p.isLowOnPages.Load() {
		p.addHugePage()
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
	isLarge := p.Committed()-p.detached >= leastForHugePages
	return p.options.HugeWhenLarge && p.Idle() < mappingSize && isLarge && p.limitAllows(mappingSize)
}

func (p *Pool) addHugePage() {
	if !p.fetching.TryLock() {
		return
	}
	defer p.fetching.Unlock()
	if start := p.commitMapping(); start != 0 {
		p.fetch(start)
	}
}

// growInBackground is GrowAhead for a caller that must not wait for the OS. The memory is
// committed here, so that figures and profiles change only during the owner's calls.
func (p *Pool) growInBackground() {
	if !p.isLowOnPages.Load() || !p.fetching.TryLock() {
		return
	}
	p.isFetching.Store(true)
	end := func() {
		p.isFetching.Store(false)
		p.fetching.Unlock()
	}
	start := p.commitMapping()
	if start == 0 {
		end()
		return
	}
	p.account.NoteIdle()
	go func() {
		p.fetch(start)
		end()
	}()
}

// awaitBackground returns once the huge page that is being fetched, if any, is idle.
func (p *Pool) awaitBackground() {
	if p.isFetching.Load() {
		p.fetching.Lock()
		p.fetching.Unlock() //nolint:staticcheck // having held the lock is the point
	}
}

// IdleSoon is Idle, with the huge page that is on its way, for which Trim waits.
func (p *Pool) IdleSoon() int64 {
	if p.isFetching.Load() {
		return p.Idle() + mappingSize
	}
	return p.Idle()
}

// fetch makes a mapping that commitMapping gave resident, and its pages idle.
func (p *Pool) fetch(start Ref) {
	vmem.TouchAsHugePage(p.Bytes(start, mappingSize)) // none of it is idle, so Trim leaves it

	p.mu.Lock()
	defer p.mu.Unlock()
	for granule := mappingSize/p.granuleSize - 1; granule >= 0; granule-- {
		p.pushAll(start+Ref(granule*p.granuleSize), p.granuleSize)
	}
}

// tailSize is what is left of a mapping after its last granule.
func (p *Pool) tailSize() int { return mappingSize % p.granuleSize }

// committedIn returns the bytes that a mapping counts for.
func (p *Pool) committedIn(m *mapping) int64 {
	return int64(m.committed.count()*p.granuleSize + int(m.tail))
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
	if isSparse || p.reserve(p.firstUnmapped) != nil || p.commit(start, mappingSize) != nil {
		p.aheadPause = refusalRepeats
		return 0
	}
	p.mappings[p.firstUnmapped].tail = int32(p.tailSize())
	return start
}
