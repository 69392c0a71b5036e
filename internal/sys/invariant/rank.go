package invariant

// A Rank is a lock's place in the one lock order. A goroutine may wait for a lock
// only while every lock that it holds comes earlier in this list. TryLock never
// waits, so it may go against the order.
type Rank interface{ place() place }

type place struct {
	order int
	name  string
	// Several such locks may be held at once. All who do so take them in one order, or
	// are the one goroutine that may.
	isOneOfMany bool
}

// The outer locks, which may be held during a call to another owner: to a
// Backing, or to the Trim of any owner when a budget is spent. See [CallOut].
//
//nolint:revive // The order reads best as a table, with each comment on its type's line.
type (
	Compat      struct{} // an allocator or pool of a compatible package
	RecordStore struct{} // the segments of a records.Buffer or Sorter
	CacheDraft  struct{} // the right to collect pages for an entry of a cache
	MapReset    struct{} // a concurrent map that is being cleared or closed
	MapShard    struct{} // one shard of a concurrent map
	ArenaGrowth struct{} // a concurrent arena that moves to another chunk
	Supply      struct{} // the chunks of an arena or slot map
	PoolGrowth  struct{} // a byte pool that fetches a slab
)

// The inner locks, under which no other owner is called.
//
//nolint:revive // The order reads best as a table, with each comment on its type's line.
type (
	RecordCrew    struct{} // the queue of a sorter's workers
	CompatBooks   struct{} // one table of a compatible package: of tags, blocks or allocators
	RequestArena  struct{} // the arena of one HTTP request
	ArenaPool     struct{} // the idle arenas of a pool
	ArenaLeases   struct{} // the list of a pool's arenas
	BytePool      struct{} // a byte pool's free ranges
	HeapSweep     struct{} // a heap that is giving memory back
	HeapCaches    struct{} // a heap's set of processor caches
	HeapShard     struct{} // one shard of a heap's spans
	Heap          struct{} // a heap's segments and pages
	HeapTicker    struct{} // the timer of all heaps
	CacheShed     struct{} // a cache that evicts in order to shrink
	CacheShard    struct{} // one shard of a cache
	CacheOrder    struct{} // the LRU order of a shard that is being read
	CacheWaits    struct{} // which goroutine waits for which one's Update or load
	PagesAhead    struct{} // a page pool that commits a huge page ahead of need
	Pages         struct{} // a page pool
	Sampler       struct{} // an owner's records of single blocks
	Guard         struct{} // the guard pages of the process
	Unmapping     struct{} // the mappings that wait for a stop of the world
	Quiesce       struct{} // the right to stop the world
	BudgetMembers struct{} // the owners under a budget
	Registry      struct{} // the owners of the process
)

func (Compat) place() place        { return place{10, "Compat", false} }
func (RecordStore) place() place   { return place{20, "RecordStore", false} }
func (CacheDraft) place() place    { return place{30, "CacheDraft", true} }
func (MapReset) place() place      { return place{44, "MapReset", false} }
func (MapShard) place() place      { return place{45, "MapShard", true} }
func (ArenaGrowth) place() place   { return place{50, "ArenaGrowth", false} }
func (Supply) place() place        { return place{60, "Supply", false} }
func (PoolGrowth) place() place    { return place{70, "PoolGrowth", false} }
func (RecordCrew) place() place    { return place{200, "RecordCrew", false} }
func (CompatBooks) place() place   { return place{202, "CompatBooks", false} }
func (RequestArena) place() place  { return place{204, "RequestArena", false} }
func (ArenaPool) place() place     { return place{210, "ArenaPool", false} }
func (ArenaLeases) place() place   { return place{220, "ArenaLeases", false} }
func (BytePool) place() place      { return place{230, "BytePool", false} }
func (HeapSweep) place() place     { return place{240, "HeapSweep", false} }
func (HeapCaches) place() place    { return place{250, "HeapCaches", false} }
func (HeapShard) place() place     { return place{260, "HeapShard", false} }
func (Heap) place() place          { return place{270, "Heap", false} }
func (HeapTicker) place() place    { return place{280, "HeapTicker", false} }
func (CacheShed) place() place     { return place{282, "CacheShed", false} }
func (CacheShard) place() place    { return place{283, "CacheShard", true} }
func (CacheOrder) place() place    { return place{284, "CacheOrder", false} }
func (CacheWaits) place() place    { return place{285, "CacheWaits", false} }
func (PagesAhead) place() place    { return place{286, "PagesAhead", false} }
func (Pages) place() place         { return place{287, "Pages", false} }
func (Sampler) place() place       { return place{290, "Sampler", false} }
func (Guard) place() place         { return place{300, "Guard", false} }
func (Unmapping) place() place     { return place{304, "Unmapping", false} }
func (Quiesce) place() place       { return place{306, "Quiesce", false} }
func (BudgetMembers) place() place { return place{310, "BudgetMembers", false} }
func (Registry) place() place      { return place{320, "Registry", false} }
