package hashtable

import "github.com/memyard/memyard/internal/sys/xunsafe"

// BatchSize is about as many cache misses as a processor can have under way. A caller with
// many keys prefetches the Home of each key of a batch, then each LikelyEntry, and only then
// reads them, so that the waits for memory overlap.
const BatchSize = 32

const cacheLine = 64

// A Hint is memory to prefetch, which need not be mapped any more. The zero Hint is none.
type Hint struct{ start, size uintptr }

// MostHinted is where a Hint stops: at its third cache line. The processor fetches the rest by
// itself if it is read.
const MostHinted = 2*cacheLine + 1

// LikelyEntry returns the first size bytes of the entry that a hash most likely leads to, if
// any. It reads only the table.
func LikelyEntry(t *Table[Link], hash uint64, size int) Hint {
	link, possible := t.Guess(hash)
	if possible && (link == nil || !link.MayBe(hash)) {
		link = t.Find(hash, func(l *Link) bool { return l.MayBe(hash) })
	}
	if link == nil {
		return Hint{}
	}
	return Hint{uintptr(t.pool.At(link.Ref())), uintptr(min(size, MostHinted))}
}

// Prefetch asks for the first cache line of every hint before any other. It does nothing else
// meanwhile, such as taking a lock, so that the processor looks up as many pages at once as it can.
func Prefetch(hints []Hint) {
	for _, h := range hints {
		if h.size > 0 {
			xunsafe.Prefetch(h.start)
		}
	}
	for _, h := range hints {
		if h.size > cacheLine {
			xunsafe.Prefetch(h.start + cacheLine)
		}
		// Only a group of links is known to end in its first line. For the rest, finding out
		// would be a branch that the processor cannot predict.
		if h.size > 0 && (h.size != cacheLine || h.start%cacheLine != 0) {
			xunsafe.Prefetch(h.start + h.size - 1)
		}
	}
}
