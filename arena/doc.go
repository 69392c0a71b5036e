// Package arena allocates by moving a cursor and frees everything at once. It
// suits data that shares one lifetime: that of a request, a batch or a parse.
//
//	var pool arena.Pool
//
//	a := pool.Get()
//	defer pool.Put(a)
//	user := arena.New[User](a)
//	user.Name = a.CloneString(name)
//
// Any Go type may live in an [Arena]. Memory comes zeroed and aligned, and a heap
// object that only the arena refers to stays alive.
//
// # Design
//
// Pointer-free data of every type shares one list of chunks and one cursor. It is
// cleared as it is handed out, so Reset only moves that cursor. Each type that
// holds pointers has its own chunks, made as slices of that type, which the
// collector scans as it would any other. Reset clears what was used of them.
// Chunks start small and double, and Reset keeps them for the next round.
//
// Near the limit of a budget an arena asks for smaller chunks, so that other owners
// give up memory only for what it needs.
//
// [New] is inlined into its caller: a comparison and an addition, after a look in
// a small table if the type holds pointers.
//
// # Where safety ends
//
// Using memory after Reset, Rewind, Close or [Pool.Put] is a bug that is not
// detected. By default chunks are Go memory, so it never faults and never
// misleads the collector, but it reads or overwrites later allocations, and an
// old string changes under its holder. [Options.Strict] rules that out. With
// [Options.Backing] it may fault. [Options.Debug] makes the bug show in tests.
//
// # Sharing a budget
//
// An arena first gives up its own spare chunks. It has other owners trim or evict only for the request
// itself or for 32 KiB, whichever is more. Others can take back the idle arenas of a [Pool], and the
// spare chunks of a [Concurrent] that has no Backing. A pool's Get and Put take no lock, unless it has a Backing.
package arena
