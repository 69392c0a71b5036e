package account

import (
	"math"
	"weak"

	"github.com/memyard/memyard/internal/owner/budget"
)

// OneCharge is the need of an attempt that makes one charge, whose size its error tells.
const OneCharge = budget.OneCharge

// Retry answers err, the failure of attempt, by taking memory back and calling attempt
// again, perhaps several times. need is the most that one attempt charges in all, or
// [OneCharge]. What is freed is kept for the account whose charge failed. A failed
// attempt must leave its owner as it was, or with more idle memory.
func Retry(err error, need int64, attempt func() error) error {
	return budget.Retry(err, need, attempt)
}

// NoteIdle says that Trim or Flush may now have something to free. It is called after
// the memory became idle, under any lock but not while pinned. It costs one atomic load
// unless it is the first call since a Trim.
//
//go:norace
func (a *Account) NoteIdle() {
	if a != nil {
		a.member.NoteIdle()
	}
}

// ClearIdle undoes NoteIdle for an owner that has given its idle memory back by itself, so
// that refusals need not visit it. mayBeIdle must be true if memory has become idle since.
//
//go:norace
func (a *Account) ClearIdle(mayBeIdle func() bool) { a.member.ClearIdle(mayBeIdle) }

// Admit fails with memyard.ErrOutOfMemory if n more bytes could not be charged even
// after taking memory back. It charges and evicts nothing, so it is no promise.
//
// For a cache, n may also come out of its own entries, and others may be trimmed to
// get an exact answer. For any other owner, nobody is disturbed.
func (a *Account) Admit(n int64) error {
	if a == nil {
		return nil
	}
	return a.member.Admit(n)
}

// MayCauseEvictions reports whether a request of this account could make a cache evict.
func (a *Account) MayCauseEvictions() bool { return a.member.MayCauseEvictions() }

// ReclaimUnused takes back what no owner uses: idle memory, and what the collector can free
// under the account's budget. No cache evicts for it.
func (a *Account) ReclaimUnused() {
	budget.TrimAll()
	a.member.Collect()
}

// Left estimates how many more bytes could be charged, counting what others have idle
// and what caches would evict. Without a budget it is math.MaxInt64.
func (a *Account) Left() int64 {
	if a == nil {
		return math.MaxInt64
	}
	return a.member.Left()
}

// Share returns the most that an owner which can spill should hold in all: half of
// what it has and could get. It falls as others take memory, so the owner asks again
// whenever it grows or spills, and gives back what is over. What the work cannot do
// without may go beyond it. Without a budget it is math.MaxInt64.
func (a *Account) Share() int64 {
	if a.Budget() == nil {
		return math.MaxInt64
	}
	return a.Committed()/2 + a.Left()/2
}

// hooks binds the options' hooks to a holder that they do not keep alive.
func (o *Options[T]) hooks(a *Account, ref weak.Pointer[T]) budget.Hooks {
	hooks := budget.Hooks{NotesIdle: o.NotesIdle, Backed: o.Backing != nil, Held: a.Committed}
	if trim := o.Trim; trim != nil {
		hooks.Trim = func() {
			if h := ref.Value(); h != nil {
				trim(h)
			}
		}
	}
	hooks.Idle, hooks.Flush = bind(ref, o.Idle), bind(ref, o.Flush)
	if evict := o.Evict; evict != nil {
		hooks.Evictable = func() int64 { return a.held[Mapped].Load() + a.held[backed].Load() }
		hooks.Evict = func(n int64) (freed int64, busy bool) {
			if h := ref.Value(); h != nil {
				return evict(h, n)
			}
			return 0, true // its cleanup is about to free everything
		}
	}
	return hooks
}

// bind returns a function that calls hook, or gives zero once the holder is collected.
func bind[T, R any](ref weak.Pointer[T], hook func(*T) R) func() R {
	if hook == nil {
		return nil
	}
	return func() (result R) {
		if h := ref.Value(); h != nil {
			result = hook(h)
		}
		return result
	}
}
