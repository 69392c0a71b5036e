// Package malloc allocates and frees memory outside the Go heap, without cgo.
// The collector never scans it, and it does not count towards the next
// collection. It must not hold Go pointers; use [Ptr] and [Slice] for links.
//
// A double free, and a free of foreign or interior memory, panics and leaves the
// heap sound. A double free is caught until that block is handed out again. Use
// after Free is not checked, and use after Close may fault. Never pass off-heap
// memory to weak.Make or runtime.SetFinalizer, which may end the process.
//
// # Structures
//
// The design follows TCMalloc and mimalloc, except that no metadata lives in a
// block. A stray write therefore cannot mislead the heap, and any idle OS page can
// go back, even between live blocks.
//
//	segment  a mapping of 4 MiB, aligned to its size, and its header in Go memory.
//	         One table for the whole process leads from any address to its segment,
//	         so foreign memory is recognised without being touched.
//	page     64 KiB of a segment. A page word in the header says what it is used for.
//	span     a few adjacent pages, cut into blocks of one size class.
//	state    32 bits for each block of a span: 0 while the block is free, and
//	         otherwise its offset in the segment and its exact size. A segment's
//	         states lie in a second mapping, which is handed out in units of 64.
//	shard    a lock, and for each class a list of the spans that have free blocks.
//	         A processor has a shard of its own, so two processors seldom write to
//	         one cache line. Classes above 4 KiB keep to eight shards, to save memory.
//	cache    the free blocks of one processor: a stack, or bin, for each class.
//
// Blocks come in three kinds:
//
//	small  up to 32 KiB  one of 72 size classes, cut from a span
//	large  up to 4 MiB   adjacent pages of a segment
//	huge   beyond that   a mapping of its own, kept briefly for reuse
//
// Memory is committed, and charged to the budget, one OS page at a time as blocks
// reach it. What is not committed is known to be zero, so fresh memory is never cleared.
// A large block is resident only where it is touched, or where its pages were in full
// use before a tick gave them back. But a large heap whose blocks are in full use commits
// half a segment at a time, as a huge page, and splits that when a sweep gives back a part.
//
// # Allocating
//
// A small block comes from the first of these levels that has one:
//
//  1. The cache. The goroutine pins itself to its processor, pops the bin of the
//     size's class and stores the block's state. That takes no lock and no atomic
//     read-modify-write.
//  2. The processor's shard, whose spans give a batch of blocks under its lock. If
//     it has none, another shard may lend some of a large surplus.
//  3. The heap, which makes a span of free pages under its own lock. It prefers
//     pages that are still resident.
//  4. The OS, which gives a new segment.
//
// A large block starts at level 3, and a huge one at level 4. If the budget or the
// OS refuses, the call drops its locks, has memory taken back from all owners and
// tries again. A countdown in the cache sends the few blocks that are sampled or
// checked to the slow path, so diagnostics add nothing else to the fast one.
//
// # Freeing
//
// A small block climbs the same levels:
//
//  1. The goroutine pins itself, finds the segment, the page word and from that the
//     state, clears the state with a compare-and-swap, and pushes the block.
//  2. If the bin is full and may not grow, its older half goes back to the spans.
//  3. A span whose blocks are all free turns into free pages. A shard's last span
//     of a class waits for a sweep to do that.
//  4. Pages that stay free go back to the OS, as described below.
//
// # Why the fast paths are safe
//
// A cache has one user at a time. A pinned goroutine cannot be preempted, and only
// a goroutine that is pinned to a processor uses that processor's cache. Nothing
// may block or panic while pinned, so all else unpins and takes a slow path.
//
// A cache can be taken away. It is first parked: moved to a slot where the fast
// paths do not look. Sections that were pinned before may still be using it. Whoever
// is pinned to the same processor later knows that they have ended. Anyone else
// waits for them by stopping the world, and one stop serves every cache of every
// heap that was parked before it.
//
// A free may be given any address, and reads the segment and page word without a
// lock, so they may be out of date. That is harmless for three reasons:
//
//   - Headers are Go memory, and every page word leads to some state inside the
//     segment's own mapping of states. That mapping stays readable until all pinned
//     sections that could have seen the segment have ended. So nothing faults.
//   - The mapping holds only that segment's states, and a state names its block's
//     offset. One that matches the address proves that a live block starts exactly
//     there, whichever page word led to it.
//   - Of two frees that race, one compare-and-swap wins. The winner then owns the
//     block, so its span cannot go away. It reads the page word again, in case the
//     span was replaced before that, so no block enters the bin of another class.
//
// A [Local] has a cache of its own, and runs the same paths without pinning. So nobody
// can take its cache, or wait for its reads. Its cache is therefore small, and the heap
// unmaps no states while it has one.
//
// # The size of caches
//
// A heap gets caches only once it is busy. A bin starts with no room, and doubles
// each time it runs empty or full, up to about 64 KiB. All the bins of a heap draw on
// one allowance, of which each cache may have an equal share. Each tick empties the
// bins and takes their room away, so it goes to the classes that are in use now.
//
// # Giving memory back
//
// While any heap has idle memory, one timer ticks for all. Each tick sweeps the
// segments that are listed as having some: it gives back the OS pages that have been
// idle since the tick before. It also parks every cache. A busy processor finds its
// cache parked, empties it and takes it back. The next tick empties the caches that
// are still parked, with one stop of the world. A tick that has gigabytes to give
// back shares the work among a few goroutines.
//
// A spent budget asks in two steps. First each heap sweeps at once, which disturbs
// no one. Only if that is not enough are the caches emptied too.
//
// # Locks
//
// The order is: Heap.sweeping, the set of caches, one shard, Heap.mu, the timer.
// None is held while another owner is called. Under the race detector all of this
// synchronisation is hidden, so that allocating does not order users' goroutines.
//
// # Bounds
//
// An empty heap is 12 KiB of Go memory, and its first small block adds three OS pages. It has
// caches for up to 512 processors. Each takes 111 KiB of Go memory, about 220 KiB of partly used
// pages and metadata if it serves every size up to 4 KiB, and at most 4.7 MiB of free blocks.
// A size that finds no room in its cache takes a lock for each call.
// Huge blocks wait for reuse only up to 8 of them and 128 MiB.
//
// Freed memory goes back within 0.6 s, or 0.9 s from a cache. A heap whose caches a spent budget
// has taken runs without them for up to 0.6 s, so that living at the limit does not stop the
// world at each refusal. Close stops no world of its own: a fifth of the address space of small
// blocks may wait for the timer's stop, which comes sooner each time 256 MiB of that gathers, or
// 64 MiB on 32 bits.
//
// Alloc cannot know how a block will be used. So before it grows by a huge page, the heap reads a
// few pages of its last growth, and wants three quarters of them to hold something other than zeros.
// Sparse blocks thus stay out of RSS, except for up to 16 MiB after each run of full ones. While
// huge pages come more slowly than small ones, it takes small ones, 2 MiB in one call. What no block takes
// of a huge page goes back as freed memory does, and until then is up to 64 KiB after each large
// block. Blocks above 16 MiB get small pages.
package malloc
