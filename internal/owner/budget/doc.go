// Package budget is what stands behind memyard.Budget: a tree of limits, and the
// rules by which memory is taken back when one of them is reached.
//
// A [Node] is one limit. A [Member] is one owner's place under a node and all its
// ancestors. Charging is a compare-and-swap on each of them, and calls nobody. When
// a charge fails, the asker calls [Retry], which does this:
//
//  1. It adds up what is free, what the members may have idle, what the collector may
//     free and what caches may evict. If that is too little, it refuses at once. Only
//     members that have noted idle memory are looked at, so with none this takes
//     constant time.
//  2. It places a claim for the bytes. Other charges cannot use claimed bytes, so what
//     comes free from now on waits for the asker. Claims are served oldest first.
//  3. It trims members until there is room. Only if that is not enough does it flush
//     their processor caches, with one wait for pinned goroutines among them all.
//  4. It forces a round of collections, if that may end a charge; see collect.go.
//  5. It has caches evict, the largest first, if that will be enough.
//  6. It repeats the asker's attempt, which may now use the claimed bytes.
//
// # Fairness
//
// A cache, which here is any member that can evict, yields to every other kind of
// asker. If it keeps asking for memory after that, it is busy, and the busy caches
// of a node keep a thirty-second of its limit between them. A cache takes only from
// caches that stay larger than itself, so caches converge on equal shares. An owner
// that can spill holds at most half of what it could get, so n of them settle at
// 1/(n+1) each and a latecomer always finds room. Where owners are trimmed again
// and again, the caches leave them some headroom; see contention.go.
//
// # Why it cannot deadlock
//
// An asker may hold its own outer locks, so no hook waits for one of those, and no
// lock of this package is held while a hook runs. An asker that is in the way of a
// hook, or behind an older claim, is waited for by polling, and only for a bounded
// time. After that the request is refused. A round of collections is waited for to its
// end, which needs no lock of any owner.
//
// A refusal with nothing to take back does not visit the owners, except to read one counter of each
// cache, so it takes no longer on a large heap than on a small one.
package budget
