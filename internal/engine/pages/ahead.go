package pages

import "github.com/memyard/memyard/internal/sys/vmem"

// GrowAhead commits a whole mapping as one huge page, if the pool has
// Options.HugeWhenLarge and few idle pages. The OS may take milliseconds to
// supply one, so the caller should hold no lock. Other callers meanwhile take the
// idle pages that are left, or commit single granules.
func (p *Pool) GrowAhead() {
	if p.low.Load() {
		p.addHugePage()
	}
}

// noteTake sets p.low when the next GrowAhead should add a huge page.
func (p *Pool) noteTake() {
	if p.aheadPause > 0 {
		p.aheadPause--
	} else if p.wantsHugePage() {
		p.low.Store(true)
	}
}

func (p *Pool) wantsHugePage() bool {
	// Detached memory must not count, or a pool that is being closed would grow again.
	isLarge := p.Committed()-p.leaving >= leastForHugePages
	return p.options.HugeWhenLarge && p.Idle() < mappingSize && isLarge && p.limitAllows(mappingSize)
}

func (p *Pool) addHugePage() {
	if !p.ahead.TryLock() {
		return
	}
	defer p.ahead.Unlock()
	start := p.commitMapping()
	if start == 0 {
		return
	}
	vmem.TouchAsHugePage(p.Bytes(start, mappingSize)) // none of it is idle, so Trim leaves it

	p.mu.Lock()
	defer p.mu.Unlock()
	p.pushAll(start, mappingSize)
}

// commitMapping returns the start of a new, wholly committed mapping, or 0. It asks
// no other owner to trim.
func (p *Pool) commitMapping() Ref {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.low.Store(false)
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
		p.aheadPause = patience
		return 0
	}
	return start
}
