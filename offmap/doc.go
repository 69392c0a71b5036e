// Package offmap has hash maps that live outside the Go heap, so that the
// collector's work does not grow with them. [Bytes] holds keys and values of any
// length, and [Map] holds types without pointers.
//
// Both are shared as a Go map is: any number of readers, or one writer. For
// concurrent writers with a memory limit, see package offcache.
//
// # Design
//
// A small directory leads to buckets of up to 896 slots. A full bucket splits
// in two, so growing never moves more than one bucket's slots at a time. In a
// bucket, slots come in groups of seven with a byte of hash for each. A group
// counts the slots that overflowed past it, and a delete takes its count back, so
// there are no tombstones. Each map has random hash seeds of its own.
//
// A Map keeps keys and values in the slots. A slot of Bytes is 8 bytes and a group
// is one cache line; the key and value lie together in a cell elsewhere, so a
// read waits for memory twice. Cells of one size class share a page of 8 KiB, and
// are moved together when their free space adds up to a page that another size
// needs. Entries too large for a cell, about 2 KiB, come from a malloc.Heap that
// the map owns.
//
// The directory is the one part on the Go heap. It takes 8 bytes for each bucket
// and holds no pointers.
package offmap
