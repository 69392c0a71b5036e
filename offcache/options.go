package offcache

import (
	"errors"
	"fmt"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/pages"
)

// ErrTooLarge means that a key and its value exceed [Cache.MaxEntryBytes].
var ErrTooLarge = errors.New("entry too large")

var (
	errClosed  = fmt.Errorf("offcache: %w (or of a nil or zero cache); make one with New or NewTyped", memyard.ErrClosed)
	errCopied  = fmt.Errorf("offcache: %w: the Cache was copied by value; keep the pointer that New returned", memyard.ErrInvalidArgument)
	errNilFunc = fmt.Errorf("offcache: %w: the function is nil; pass one", memyard.ErrInvalidArgument)
)

const leastMaxBytes = 1 << 20

// Options configure a [Cache] or a [Typed]. Only MaxBytes is required.
type Options struct {
	// Name labels the cache in diagnostics.
	Name string

	// MaxBytes bounds all the memory of the cache, which takes it only as needed.
	// It must be from 1 MiB to 4 TiB.
	MaxBytes int64

	// Budget, if set, is a second bound that may be shared. When it is spent, the
	// cache evicts for its own writes, for smaller caches and for all other owners.
	Budget *memyard.Budget

	// DefaultTTL is the lifetime of an entry that is given none, or a lifetime of 0.
	// If it is 0 too, such an entry does not expire.
	DefaultTTL time.Duration

	// HugePages asks for 2 MiB pages from the first entry on, where by default a
	// cache takes them once it holds 32 MiB. Memory is then taken and given back
	// only 2 MiB at a time, so Trim never breaks such a page up. It does nothing
	// where the OS has none, with a MaxBytes up to 32 MiB or a Budget under that.
	HugePages bool

	// Policy chooses what is evicted.
	Policy Policy

	// OnEvict, if set, is called once for each entry that leaves, except through
	// Clear and Close. The goroutine whose call removed the entry runs it before
	// that call returns, with no lock held, so it may use the cache and may run
	// on several goroutines at once.
	//
	// For entries that go because another owner needs the Budget, it runs soon
	// afterwards on a goroutine of the cache's, where a panic goes to the report hook.
	// If that goroutine falls behind, writes run it for those entries too.
	//
	// The slices are good until it returns. They are copies on the Go heap,
	// outside MaxBytes, of all that the one call removed. In a Typed they are the
	// encoded key and value; [Typed.OnEvict] gives them decoded.
	OnEvict func(key, value []byte, why Reason)

	// RetryLoadAfter is how long a load may run before [Cache.GetOrLoad] starts another
	// caller's load beside it, by default 15 seconds. Loads that wait for each other
	// through other goroutines end after twice as long. Raise it for loads that are slower,
	// up to [Forever].
	RetryLoadAfter time.Duration

	// Debug turns on checks for this cache.
	Debug memyard.Debug
}

func (o Options) check() error {
	if o.Policy > LRU {
		return fmt.Errorf("offcache: %w: there is no policy %d", memyard.ErrInvalidArgument, o.Policy)
	}
	if o.RetryLoadAfter < 0 {
		return fmt.Errorf("offcache: %w: RetryLoadAfter is %v, which is negative", memyard.ErrInvalidArgument, o.RetryLoadAfter)
	}
	if err := checkTTL(o.DefaultTTL); err != nil {
		return err
	}
	return checkMaxBytes(o.MaxBytes)
}

func checkMaxBytes(n int64) error {
	if n < leastMaxBytes || n > pages.MaxBytes {
		return fmt.Errorf("offcache: %w: MaxBytes is %d, and must be from 1 MiB to 4 TiB", memyard.ErrInvalidArgument, n)
	}
	return nil
}

// A Policy chooses what to evict. Its order is exact among the entries of one shard,
// and right to about an eighth of the cache between shards. A cache that is made with
// less than 8 MiB has one shard.
type Policy uint8

const (
	// ScanResistant is the default. It evicts first the entries that were never
	// used after they were set.
	ScanResistant Policy = iota

	// LRU evicts the entry that was least recently read or set.
	LRU
)

// A Reason says why an entry left the cache.
type Reason uint8

// The reasons. An entry past its lifetime is Expired, whichever call removes it.
const (
	Evicted  Reason = iota + 1 // to make room
	Expired                    // its lifetime was over
	Deleted                    // by Delete, or an Update that did not keep it
	Replaced                   // by a write of its key
)

// String returns the reason's name in lower case.
func (r Reason) String() string {
	if r < Evicted || r > Replaced {
		return fmt.Sprintf("Reason(%d)", uint8(r))
	}
	return [...]string{Evicted: "evicted", Expired: "expired", Deleted: "deleted", Replaced: "replaced"}[r]
}
