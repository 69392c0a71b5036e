package xunsafe

import (
	"sync"
	"unsafe"
	"weak"
)

// arenaChunks lists the objects of Go's heap that arenas cut up. It does not keep them alive. Its lock
// is hidden from the race detector, which would otherwise miss races between the users of any two arenas.
var arenaChunks struct {
	mu             sync.Mutex
	first          *ArenaChunk
	count, pruneAt int
}

// An ArenaChunk is the record of one such object.
type ArenaChunk struct {
	start, size uintptr
	object      weak.Pointer[byte]
	next        *ArenaChunk
	link        **ArenaChunk // that points here, or nil once it is off the list
}

// NoteArenaChunk records a new object of Go's heap for [InArena]. The record goes with Forget, or some
// time after the object has.
//
//go:norace
func NoteArenaChunk(p unsafe.Pointer, size int) *ArenaChunk {
	chunk, all := &ArenaChunk{start: uintptr(p), size: uintptr(size), object: weak.Make((*byte)(p))}, &arenaChunks
	HideSync()
	all.mu.Lock()
	if all.count++; all.count > all.pruneAt {
		for next := all.first; next != nil; {
			c := next
			if next = c.next; c.object.Value() == nil {
				c.unlink()
			}
		}
		all.pruneAt = 2*all.count + 64
	}
	if chunk.next, chunk.link, all.first = all.first, &all.first, chunk; chunk.next != nil {
		chunk.next.link = &chunk.next
	}
	all.mu.Unlock()
	ShowSync()
	return chunk
}

//go:norace
func (c *ArenaChunk) unlink() {
	if *c.link = c.next; c.next != nil {
		c.next.link = c.link
	}
	c.next, c.link = nil, nil
	arenaChunks.count--
}

// Forget is for a chunk that its arena will not use again. c may be nil.
//
//go:norace
func (c *ArenaChunk) Forget() {
	if c == nil {
		return
	}
	HideSync()
	if arenaChunks.mu.Lock(); c.link != nil {
		c.unlink()
	}
	arenaChunks.mu.Unlock()
	ShowSync()
}

// InArena reports whether p points into a chunk that an arena took from Go's heap.
//
//go:norace
func InArena(p unsafe.Pointer) (found bool) {
	HideSync()
	arenaChunks.mu.Lock()
	for c := arenaChunks.first; c != nil && !found; c = c.next {
		found = uintptr(p)-c.start < c.size && c.object.Value() != nil
	}
	arenaChunks.mu.Unlock()
	ShowSync()
	return found
}
