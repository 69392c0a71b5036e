package pages

import "github.com/memyard/memyard/internal/sys/vmem"

// GrowAhead adds a whole chunk, as a huge page, to a pool with
// Options.HugeWhenLarge that is running low. The OS may take milliseconds to
// supply one, so the caller should hold no lock. Others go on meanwhile with the
// pages that are left, or with slabs of their own.
func (p *Pool) GrowAhead() {
	if p.low.Load() {
		p.addHugeChunk()
	}
}

// noteTake tells GrowAhead when it has work.
func (p *Pool) noteTake() {
	if p.aheadPause > 0 {
		p.aheadPause--
	} else if p.wantsHugeChunk() {
		p.low.Store(true)
	}
}

func (p *Pool) wantsHugeChunk() bool {
	return p.options.HugeWhenLarge && p.idleBytes < chunkSize && p.committed >= leastForHugePages && p.limitAllows(chunkSize)
}

func (p *Pool) addHugeChunk() {
	if !p.ahead.TryLock() {
		return
	}
	defer p.ahead.Unlock()
	start := p.commitChunk()
	if start == 0 {
		return
	}
	vmem.TouchAsHugePage(p.Bytes(start, chunkSize)) // none of it is idle, so Trim leaves it

	p.mu.Lock()
	defer p.mu.Unlock()
	p.pushAll(start, chunkSize)
	p.full.Store(false)
}

// commitChunk returns a new chunk, or 0. It asks no other allocator to trim.
func (p *Pool) commitChunk() Ref {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.low.Store(false)
	if !p.wantsHugeChunk() {
		return 0
	}
	for p.firstUnmapped < len(p.chunks) && p.chunks[p.firstUnmapped] != 0 {
		p.firstUnmapped++
	}
	start := Ref(p.firstUnmapped) * chunkSize
	// The list of chunks runs out early if Trim has left gaps in many of them.
	if p.firstUnmapped == len(p.chunks) || p.mapChunk(p.firstUnmapped) != nil || p.commit(start, chunkSize) != nil {
		p.aheadPause = patience
		return 0
	}
	return start
}
