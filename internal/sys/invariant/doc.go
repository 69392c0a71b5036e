// Package invariant checks the rules that keep the allocators right, in builds
// with the invariants tag. Without the tag, [Mutex] is sync.Mutex and every
// function here is empty, so the checks cost nothing.
//
// With the tag, each goroutine has a list of the locks that it holds and knows
// whether it is pinned. Taking locks against the order in rank.go, or doing
// anything that could block while pinned, then fails at once, whether or not it
// would have deadlocked this time. A panic while pinned needs no check of ours: the
// runtime makes it fatal. Each engine checks its own counters and structure through
// [Check], under `if invariant.Enabled`.
//
// A broken rule prints a stack and ends the process, because a panic could be
// recovered by a test that expects one.
package invariant
