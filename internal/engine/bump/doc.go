// Package bump allocates by moving a cursor through chunks, and frees everything at
// once. [Arena] is for one goroutine, and is the engine of arena.Arena and
// compat/arena. [Shared] is for many, and is the engine of arena.Concurrent and of
// the Allocator in compat/z. A Shared keeps its chunks in an Arena, so one [Policy]
// and one piece of code size, reuse and release the chunks of both.
//
// An Arena is a set of stores. A store is a list of chunks with a cursor: first the
// chunks in use, ending with the current one, and then the spares that an earlier
// round left. Pointer-free data of every type shares the raw store, and is cleared
// as it is handed out. A type that holds pointers has a typed store of its own,
// whose chunks are Go slices of that type, so the collector scans them like any
// other. A typed chunk is zero beyond its cursor, and the part that was used is
// cleared when it is freed.
//
// Cursors are offsets, so that no pointer past the end of a chunk is ever formed.
// Errors carry no package name; the caller adds its own.
package bump
