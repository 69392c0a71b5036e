// Command soak mixes every allocator on many goroutines, under tight budgets and
// injected failures, and checks every byte. docs/soak.md says how to run it.
//
// # What it does
//
// A yard is a tree of budgets with shared owners under it: heaps, byte pools stacked on those and on one
// another, an arena pool, a concurrent arena and two caches, one of them typed. One yard lasts the whole
// run. Each round opens another, and closes it after 500 steps of each goroutine. A round draws:
//
//   - a root budget from 2 to 256 MiB;
//   - no checks, sampled guards, a check of every block, or leak tracking;
//   - a rate at which mappings and commits fail, from none to one in three.
//
// A step works with one allocator in either yard: malloc and its Local, arena, slotmap, extent,
// bytepool, bytechain, records and its typed sorter, offmap, offcache, frozen, intern, the three compat
// packages, arrowmem or grpcmem. Sizes reach 6 MiB. Goroutines open and close owners of their own, on a
// random Backing that may be made to fail. They trim the shared owners, reserve from the budgets, and
// pass blocks, arenas and chains to one another to be checked and freed. Some typed sorters are dropped
// without Close. Each yard has a frozen value that goroutines reload, by Copy or from a file, while
// others read it and keep parts of earlier versions. It also has one small intern table, whose results
// are compared with values that were never interned.
//
// Every fourth round is followed by a crowd: heaps, a byte pool, an arena pool, maps, sorters and
// reservations on one budget of 32 MiB, which two caches keep full. What they have live always fits, and
// no failure is injected. At its end a frozen value is reloaded on that budget.
//
// # What fails it
//
//   - Corruption: New memory is not zero or not aligned, or bytes differ from those written. Maps, sorts
//     and chains differ from a model. The cache gives a torn, foreign or outdated value. The report hook
//     is called.
//   - Leak: A yard closes with live bytes or a budget above zero. The run ends with memory committed or
//     mapped, apart from the guard region.
//   - Refusal: The budget refuses a request of the crowd that fits, or grants one that does not. A
//     refused call evicts an entry or leaves a charge. A cache evicts for a reload while a dropped
//     version is still charged.
//   - Crash: Any fault. Any error or panic but ErrOutOfMemory from a call that documents it, and the
//     cache's ErrTooLarge.
//   - Hang: A round lasts two minutes. All stacks are printed.
//   - Growth: The median RSS between rounds is more than 10% and 8 MiB higher in the last quarter of the
//     rounds than in the second. This is judged from 100 rounds on, and not under -race.
//
// Two checks are looser in a round that checks every block. A heap's Stats.Live is briefly too high
// while another allocator's refusal frees its quarantine, so it is compared only when the yard closes.
// And arrowmem's Reallocate may align to only 16 bytes.
//
// # An address-space limit
//
// Under a bare ulimit -v that the allocators fill, the Go runtime itself soon dies, with runtime: cannot
// allocate memory or a failed pthread_create. It needs mappings of its own and cannot survive a refusal.
//
// The flag -room first has the runtime map the threads, heap and records that it will need, and then
// sets the same limit as ulimit -v. The refusals then fall on the allocators. The run fails if the OS
// refused none.
//
// # What RSS counts
//
// RSS includes the Go heap, where the soak keeps its models. The checks keep up to 64 MiB of ended views
// and chunks inaccessible there. The soak releases those after each round, so that they do not pass for
// growth.
package main
