// Package z has the memory API of github.com/dgraph-io/ristretto/v2/z, on
// memyard's engines: [Calloc] and [Free], [Allocator] and its pool, [Buffer], and
// mapped files.
//
// It always behaves as the original does with jemalloc: memory is outside the Go
// heap, is really freed, and is counted by tag. That needs neither cgo nor a
// build tag. So a program must free what it allocates, must not use memory
// afterwards, and must not keep Go pointers in it.
//
// The bytes and files of a Buffer are interchangeable with the original's. The
// types are not: code that passes a *z.Buffer to Badger needs Badger's z. The
// command "memyard replace-z" makes that z forward to this package.
//
// The Bloom filter, the B+ tree, SuperFlag, histograms, Closer, the hashes,
// NanoTime, CPUTicks, FastRand and z/simd are not here.
//
// # Design
//
// This package is policy only. Each tag has a malloc.Heap of its own, or a
// jemalloc.Allocator with cgo and the build tag jemalloc. So the heap's figures
// are the tag's, and a block needs no header. Free finds the heap from the
// block's address. An Allocator is the engine of arena.Concurrent over Calloc
// chunks, and a Buffer sorts with the engine of package records.
//
// With the build tag leak, [Leaks] also gives each live block's call site.
//
// # Finer differences
//
// docs/migrating-from-z.md has the main differences that a working program may notice. These are the
// rest:
//
//   - MemStats.Active is the same upper bound as Resident, and not the pages that hold live blocks.
//   - An Allocator never takes its embedded mutex, which the original takes to grow.
//   - Data of a NewBufferSlice buffer has the slice's length as its capacity, and not 0.
//   - OpenMmapFile is read-only if the flag's access mode is, and not only if the flag is exactly
//     os.O_RDONLY. MmapFile.Close clears Data.
//
// # What differs by OS
//
//   - On Windows, Msync flushes, where the original's does nothing. Madvise does nothing, and SyncDir
//     only checks that the directory opens.
//   - On Windows a mapped file is not sparse: it takes its whole size on disk when it is made or grown,
//     and whether its new bytes are zero is up to the file system. It cannot be resized while another
//     mapping of it exists, and a read-only mapping cannot reach past its end.
//   - On macOS and the BSDs, a Buffer gets its disk blocks by writing to them, which is slower than
//     Linux's fallocate. On macOS, MmapFile.Sync also empties the drive's own cache, and Msync does not.
//
// # Where the original fails
//
// These cases crash, hang, leak or lose data in the original:
//
//   - Free ignores a foreign, interior or freed slice. A second Release, and Return of an allocator
//     that is in the pool, do nothing. A released pool acts as a nil one.
//   - An Allocator stays usable after a TrimTo that frees its first chunk. It has no limit of 64
//     chunks, does not overflow on concurrent requests near 1 GiB, and tries a smaller chunk if one
//     of the usual size is refused.
//   - A Buffer on a full disk panics with the OS's error, and what was written stays readable.
//   - A sort loses no record if its comparator panics, works on a NewBufferSlice buffer, and panics
//     with nothing changed if its end is inside a record or past the end.
//   - After a corrupt length, Slice gives nil and -1, SliceOffsets stops, and SliceIterate returns
//     io.ErrUnexpectedEOF.
//   - OpenMmapFile closes the descriptor if mapping fails. Past the end of an MmapFile, Bytes returns
//     io.EOF and AllocateSlice grows enough. Truncate(0) works, and Sync with a nil Fd does nothing.
//   - MaxArrayLen and MaxBufferSize are defined on loong64 and wasm too.
//
// The tests of cmd/bench/zbench run the same random operations on both packages, compare every byte,
// and have each reopen the other's files. ".ci/full badger" has stock Badger and Badger on this
// package read each other's stores.
package z
