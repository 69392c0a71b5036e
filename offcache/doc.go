// Package offcache is a concurrent cache outside the Go heap, whose memory limit covers
// all that it holds: entries, index, bookkeeping and the gaps between them. [Cache] holds
// bytes, and [Typed] holds ordinary Go values.
//
// # Memory
//
// Everything is made of pages of 8 KiB from one pool, and the limit is a number of
// pages. Keys are spread over shards by a seeded hash. A shard has a lock, a hash table as
// its index, and pages of cells, one size class to a page. Callers get only copies, made
// under that lock, so none sees a torn or foreign value. Readers share the lock.
//
// An entry is a cell with a header of 16 bytes, the key and the value. One of more than
// about 2 KiB is chained: it goes on in whole pages and in a few further cells, called
// pieces, so no value needs contiguous memory. Cells can move: when the free cells of a
// class add up to a page, one page is emptied for whatever needs it. Index pages merge
// as entries go. Memory therefore follows the mix of sizes, and a shard is left
// with less than a page of gaps for each class.
//
// Past 32 MiB the pool grows by huge pages where the OS has them. A write fetches
// the next one before it locks a shard, so other calls do not wait for the OS.
//
// # What goes first
//
// Expired entries go before any live one. Each shard keeps its pages in order of their
// earliest expiry, and the cache knows the earliest of all. No goroutine sweeps in the
// background: writes do that.
//
// The default policy is S3-FIFO. A new entry waits in a probation queue with a
// tenth of the bytes, and joins the main queue only if it is used meanwhile, or
// comes back soon after its eviction. A scan thus passes through without
// disturbing the rest. A hit only raises a counter in the entry's header.
//
// Each shard has its own part of both queues, but the shares and the order are those of
// the whole cache, or a value larger than a shard's probation would push out hot entries.
// An entry is stamped with the epoch in which it joined, a coarse time that advances with
// the bytes that join, and the oldest epoch goes first.
//
// # The path of a write
//
// A small write locks its shard and takes a cell. If there is none, it evicts from that
// shard, for a bounded number of steps and only while the shard's oldest entry is about as
// old as any. Otherwise, and for every entry of a page or more, the write takes the slow path:
// it unlocks, collects pages from the pool, the budget and one shard at a time, fills them,
// and locks its shard again only to link them. So no shard is held for long, or while
// another owner is called. Nothing is evicted until the pool holds enough memory for the
// entry, which it then keeps from other owners.
//
// Update and GetOrLoad run the user's function with no lock held. Other writers of the key
// wait for an Update. They do not wait for a load, whose result is then not stored. A load that
// seems stuck gets another beside it.
//
// A stuck load is not cancelled while callers wait for its key, but of the retries that have lost
// their own callers only a few go on. With the tag purego, or on a CPU other than x86 and arm64, the
// check for calls that wait for each other reads a stack trace, which adds microseconds to each
// Update and each load.
//
// # Shards
//
// There is a shard for each 4 MiB of the first limit, up to 256 and to 64 for each processor. A write
// holds one for at most a few hundred evictions, or while it copies one large value for OnEvict or
// Update. It waits for a read or Save that is copying one.
//
// Once the goroutine that runs OnEvict for other owners' evictions is over 1 MiB behind, each write
// also runs it, for at least as many bytes as it adds. So the entries that wait for it never take much
// more than the cache once held.
//
// # What a read writes
//
// Readers of a hot key write no cache line in common. A read writes:
//
//   - its processor's slot for the shard's lock, or the lock itself if the shard was written lately;
//   - its processor's counts of hits and misses, which are shared only if MaxBytes is under 32 KiB
//     a processor or GOMAXPROCS has grown;
//   - the entry's header at its first three uses, and again after the policy has passed over it;
//   - under LRU, the shard's queue and the headers of the entry and its neighbours, unless the entry
//     is the shard's most recent.
//
// A read that meets an expired entry removes it, as a writer.
package offcache
