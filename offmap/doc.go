// Package offmap has hash maps that live outside the Go heap, so that the
// collector's work does not grow with them.
//
//   - [Concurrent] takes ordinary Go keys and values, from any goroutine.
//   - [Bytes] takes bytes of any length, and lends them in place. [Values] reads its
//     values as a struct.
//   - [Map] takes types without pointers.
//
// Bytes and Map are shared as a Go map is: any number of readers, or one writer. For
// a map that evicts entries to stay within a limit, see package offcache.
//
// # The index
//
// A small directory leads to buckets of up to 896 slots. A full bucket splits
// in two, so growing never moves more than one bucket's slots at a time, and buckets
// that deletes have thinned merge again. In a bucket, slots come in groups of seven with
// a byte of hash for each. A group counts the slots that overflowed past it, and a delete
// takes its count back, so there are no tombstones. Each map has random hash seeds of its
// own. The directory is on the Go heap. It takes 8 bytes for each bucket and holds no
// pointers.
//
// # Entries
//
// A Map keeps keys and values in the slots. If they take up to 16 bytes together, a read asks
// for the whole group at once, and so waits for memory once. Bytes and Concurrent keep theirs in a store:
// an index whose slots are 8 bytes, so that a group is one cache line, and cells that each
// hold a key and its value. A read thus waits for memory twice. Cells of one size class
// share a page of 8 KiB, and are moved together when their free space adds up to a page.
// Entries too large for a cell, about 2 KiB, come from a malloc.Heap that the map owns.
//
// GetMany overlaps the waits of many keys. A map of 32 MiB or more grows by huge pages, which
// shorten each wait.
//
// # Concurrent
//
// A Concurrent encodes keys and values as bytes, and spreads them over shards by their
// hash. A shard is a store with a lock, and all shards take their pages from one pool.
// Off-heap memory is touched only under a shard's lock, and Close empties every shard under
// its lock before it unmaps, so no call can fault.
//
// No code of the caller's runs under a lock. Update copies the value out and locks just the
// key, which holds off that key's other writers while the function runs. It then locks the
// shard again to store the result.
//
// A read writes one cache line, for its lock, and never waits for another read. In a shard
// that is being written, that cache line is the shard's own. Once readers overlap in a shard,
// or read it 32 times with no write, it belongs to the reader's processor, so readers of a
// hot key do not slow each other.
//
// There are 16 shards for each processor, rounded down to a power of two: at most 256, and at most
// one for each 2 MiB of the budget. A shard takes about 1.3 KiB of Go heap, which no budget is charged
// for. Once used, it holds a page for its index and a partly filled one for each size class. Other calls
// go on while Clear, Trim or Close unmaps, and the budget is charged until that is done.
//
// # Huge pages
//
// A short-lived goroutine fetches each huge page, which can take some milliseconds of a core. Inserts
// do not wait for it, and take small pages if it falls behind.
package offmap
