// Package memyard holds what its packages share: [Allocator], [Stats], [Budget],
// [Codec], [Current], [Debug] and the errors.
//
// # Which package do I need?
//
// The command "memyard advise" answers that from a program's CPU and heap profiles.
//
//   - Collections mark much data that is read, and replaced whole: frozen.
//   - They mark many similar objects that are replaced one by one: intern.
//   - They mark a large map whose entries change: offmap.
//   - They mark a graph whose nodes come and go: slotmap.
//   - A cache outgrows its limit, or is cold after each deploy: offcache.
//   - A sort does not fit in memory: records.
//   - Many objects die together, such as a request's: arena.
//   - Blocks of bytes double the RSS, or it stays high after they are dropped: malloc.
//   - A few kept bytes hold a whole read buffer: bytepool.
//   - A message is copied for each of its receivers: bytechain.
//   - The free space of a file or a device buffer needs managing: extent.
//   - The buffers of Apache Arrow or gRPC fill the heap: adapt/arrowmem, adapt/grpcmem.
//   - The process is killed for memory: a [Budget], and memlimit.
//   - Off-heap memory is missing from profiles and metrics: memprof.
//   - Memory leaks or is used after its end: memtest, and memvet, a module of its own.
//
// # Verbs, panics and errors
//
// An owner is anything that holds memory: a heap, arena, pool, map, cache or sorter.
// A bug panics, and a condition such as a spent budget is an error. Both carry a
// value that [errors.Is] can test, and the owner stays usable after either. A Try
// form returns what its plain form panics with.
//
//	Verb           Means                     Panics on               Returns an error for
//	-------------  ------------------------  ----------------------  ----------------------
//	New, NewHeap,  Make an owner             A bad option or type    The same, in offcache
//	NewTyped, ...                                                    and records
//	Alloc, New[T], Take zeroed memory        No room, a bad size,    The same, in the Try
//	MakeSlice                                a closed owner          form
//	Free, Delete   Give back one allocation  A double or foreign     The same, in the Try
//	                                         free                    form and in extent
//	Put            Give an arena back        A second Put            -
//	Release        Let go of a chain's       More than a Budget has  -
//	               bytes or a reservation    reserved
//	Set, Update,   Copy into a map, cache,   A race on an offmap     No room, a closed
//	Append, Write  sorter or chain           Map or Bytes            owner, a full disk
//	Get            Copy out of a map or      The same, or a closed   - (a miss is false)
//	               cache                     Map or Bytes
//	All, Sorted    Yield every entry         A closed Map or Bytes   Any failure, in records
//	Copy           Freeze a value            -                       No room, a bad type
//	Save           Write a file atomically   -                       I/O, a bad value
//	Load, Restore  Read it: into a frozen    -                       I/O, a bad file, a
//	               value, into an owner                              changed type, no room
//	Reset          Empty an owner, and keep  A closed arena or       A closed or scanning
//	               its memory for reuse      slot map                owner in records
//	Clear          Empty a map or cache,     A closed Map or Bytes   -
//	               and give its memory back
//	Trim           Give back idle memory     -                       -
//	Close          Give back everything.     -                       I/O; the default heap,
//	               It may be repeated                                an arena of a pool
//
// The Delete of a map or cache and the Free of a slot map report whether there was
// an entry. A store into a frozen value is a fault, which ends the process. Findings
// with no caller to return to, such as a leak, go to the hook of [SetReportHook].
// The packages under compat keep the conventions of the libraries that they replace.
//
// # Conventions
//
// The short name is the safe one: memory comes zeroed, aligned for its type and with
// cap == len. Calls that give up any of that say so, as AllocUninit does. The zero
// fields of an Options struct mean the defaults.
//
// Keep an owner by its pointer. go vet reports a copy, which either is the same owner
// or panics at its first call. An owner that never lends its memory is freed when it is
// dropped. Any other must be closed, unless its memory is Go's.
//
// Off-heap memory must never hold a Go pointer, because the collector cannot
// see it there. A typed call either encodes such a value or refuses its type.
package memyard
