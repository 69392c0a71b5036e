package xunsafe

import (
	"sync"
	"unsafe"
	"weak"
)

// arenaChunks lists the objects of Go's heap that arenas cut up. It does not keep them
// alive. Its lock is hidden from the race detector, or any two arenas would look ordered.
var arenaChunks struct {
	mu             sync.Mutex
	first          *arenaChunk
	count, pruneAt int
}

type arenaChunk struct {
	start, size uintptr
	object      weak.Pointer[byte]
	next        *arenaChunk
}

// NoteArenaChunk records a new object of Go's heap for [InArena].
//
//go:norace
func NoteArenaChunk(p unsafe.Pointer, size int) {
	chunk, all := &arenaChunk{start: uintptr(p), size: uintptr(size), object: weak.Make((*byte)(p))}, &arenaChunks
	HideSync()
	all.mu.Lock()
	chunk.next, all.first = all.first, chunk
	if all.count++; all.count > all.pruneAt {
		for link := &all.first; *link != nil; {
			if (*link).object.Value() == nil {
				*link = (*link).next
				all.count--
			} else {
				link = &(*link).next
			}
		}
		all.pruneAt = 2*all.count + 64
	}
	all.mu.Unlock()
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
