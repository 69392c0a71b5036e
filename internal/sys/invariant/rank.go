package invariant

// A Rank is a lock's place in the one lock order, which is the order of this file. A
// goroutine may wait for a lock only while every lock that it holds comes earlier.
// TryLock never waits, so it may go against the order.
type Rank interface {
	order() int
	allowsSeveral() bool
}

// The outer locks, which may be held during a call to another owner: to a
// Backing, or to the Trim of any owner when a budget is spent. See [CallOut].
//
//nolint:revive // The order reads best as a table, with each comment on its type's line.
type (
	Compat         struct{ first }                     // an allocator or pool of a compatible package
	RecordStore    struct{ after[Compat] }             // the chunks of a records.Buffer or Sorter
	CacheSlowWrite struct{ severalAfter[RecordStore] } // the right to collect pages for an entry of a cache
	MapReset       struct{ after[CacheSlowWrite] }     // a concurrent map that is being cleared or closed
	MapShard       struct{ severalAfter[MapReset] }    // one shard of a concurrent map
	ArenaGrowth    struct{ after[MapShard] }           // a concurrent arena that moves to another chunk
	Supply         struct{ after[ArenaGrowth] }        // the chunks of an arena or slot map
	PoolGrowth     struct{ after[Supply] }             // a byte pool that fetches a slab
)

// The inner locks, under which no other owner is called.
//
//nolint:revive // The order reads best as a table, with each comment on its type's line.
type (
	CompatTable  struct{ after[PoolGrowth] }         // one table of a compatible package: of tags, blocks or allocators
	RequestArena struct{ after[CompatTable] }        // the arena of one HTTP request
	ArenaRecords struct{ after[RequestArena] }       // a pool's records of its arenas
	BytePool     struct{ after[ArenaRecords] }       // a byte pool's free ranges
	HeapSweep    struct{ after[BytePool] }           // a heap that is giving memory back
	HeapCaches   struct{ after[HeapSweep] }          // a heap's set of processor caches
	HeapShard    struct{ after[HeapCaches] }         // one shard of a heap's spans
	Heap         struct{ after[HeapShard] }          // a heap's segments and pages
	CacheShrink  struct{ after[Heap] }               // a cache that evicts in order to shrink
	CacheShard   struct{ severalAfter[CacheShrink] } // one shard of a cache
	Pages        struct{ after[CacheShard] }         // a page pool
	Sampler      struct{ after[Pages] }              // an owner's records of single blocks
	Guard        struct{ after[Sampler] }            // the guard pages of the process
	Leaf         struct{ after[Guard] }              // any lock under which no other is taken
)

type firstInner = CompatTable //nolint:unused,nolintlint // only the tag invariants uses it

type first struct{}

func (first) order() int          { return 0 }
func (first) allowsSeveral() bool { return false }

// after is the place that follows R.
type after[R Rank] struct{ first }

func (after[R]) order() int {
	var previous R
	return previous.order() + 1
}

// severalAfter is after for a rank of which several locks may be held at once. All who do
// so take them in one order, or are the one goroutine that may.
type severalAfter[R Rank] struct{ after[R] }

func (severalAfter[R]) allowsSeveral() bool { return true }
