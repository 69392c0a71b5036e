//go:build !invariants

package invariant

import "sync"

// Enabled reports whether this build has the invariants tag.
const Enabled = false

// Mutex is a lock whose place in the lock order is R.
type Mutex[R Rank] = sync.Mutex

// A HeldMutex is a [Mutex] of any rank, which can only be unlocked.
type HeldMutex = sync.Mutex

// Held returns m without its rank.
func Held(m *sync.Mutex) *HeldMutex { return m }

// CallOut marks the start of a call to another owner.
func CallOut() (mark int) { return 0 }

// EndCallOut marks its end.
func EndCallOut(int) {}

// MayBlock marks something that must not be done while pinned.
func MayBlock(string) {}

// Pinning is called just before the goroutine is pinned.
func Pinning() {}

// Unpinned is called just after the goroutine is unpinned.
func Unpinned() {}

// Check fails unless a rule holds.
func Check(bool, string) {}

// NotNegative fails if a counter is below zero.
func NotNegative[N int | int32 | int64](N, string) {}
