package offcache

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/keylock"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

const (
	// leastShardBytes keeps a shard's partly filled pages a small share of it.
	leastShardBytes    = 4 << 20
	mostShards         = 256
	shardsPerProcessor = 64

	// shardShift skips the bits of a hash that the index takes for its tag.
	shardShift = 8
)

// A Cache maps keys to values, both bytes of any length, and evicts entries to
// stay within its limit. Make one with [New].
//
// It owns copies of its keys and values, and gives out only copies. Any goroutine
// may call any method. A cache that is dropped without Close is freed by the collector.
// A closed cache is empty, and its calls that return an error return [memyard.ErrClosed].
// A nil or zero Cache is closed. A copy of a Cache panics when it is used.
type Cache struct {
	self           *Cache // tells a copy from the original
	hasher         hashtable.Hasher
	shards         []shard       // a power of two
	readCounters   []readCounter // a power of two
	onEvict        atomic.Pointer[func(key, value []byte, why Reason)]
	made           time.Time
	defaultTTL     time.Duration
	retryLoadAfter time.Duration
	guardEvery     int // of Options.Debug
	maxBytes       atomic.Int64
	maxEntry       atomic.Int64
	serialFrom     atomic.Int64 // entries above this size are written one at a time
	pool           pages.Pool
	_              [cacheLine]byte

	soonest   atomic.Int64 // no entry expires before this time
	era       era
	clocks    [2]queueClock
	nextShard atomic.Uint32 // the shard to ask for room next

	isShrinkWaiting atomic.Bool // slow writes have kept memory that shrink was asked for

	backlog backlog

	lifetime    context.Context // ends at Close, and the loads' contexts with it
	endLifetime context.CancelFunc

	slowWrites invariant.Mutex[invariant.CacheSlowWrite] // taken before those of the shards
	shrinking  invariant.Mutex[invariant.CacheShrink]    // held while shrink has pages that Clear must not unmap
	isClosed   bool                                      // written under every lock, so any of them guards it
}

// New returns an empty cache, which maps nothing until it is used.
func New(o Options) (*Cache, error) { return newCache("offcache.Cache", o) }

func newCache(kind string, o Options) (*Cache, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	usable := usableBytes(o.MaxBytes, o.Budget)
	wanted := min(usable/leastShardBytes, int64(shardsPerProcessor*runtime.GOMAXPROCS(0)), mostShards)
	c := &Cache{
		hasher: hashtable.NewHasher(), shards: make([]shard, 1<<bits.Len64(uint64(wanted)>>1)),
		readCounters: newReadCounters(usable), made: time.Now(), defaultTTL: cmp.Or(o.DefaultTTL, Forever),
		retryLoadAfter: cmp.Or(o.RetryLoadAfter, defaultRetryLoadAfter), guardEvery: o.Debug.GuardEvery,
	}
	c.self = c
	if o.OnEvict != nil {
		c.onEvict.Store(&o.OnEvict)
	}
	c.lifetime, c.endLifetime = context.WithCancel(context.Background())
	c.soonest.Store(int64(never))
	c.setBounds(o.MaxBytes, o.Budget)
	for i := range c.shards {
		c.shards[i].init(c, o.Policy)
	}
	mappings := new(pages.Mappings)
	a := account.Open(c, account.Options[Cache]{
		Kind: kind, Sampler: sampler.New(o.Debug), Name: o.Name, Budget: o.Budget,
		Stats: (*Cache).Stats, Evict: (*Cache).evictForOther, Abandoned: mappings.Free,
		Trim: func(c *Cache) { c.pool.Trim() }, Idle: func(c *Cache) int64 { return c.pool.MostIdle() }, NotesIdle: true,
		Finish: func(a *account.Account) {
			c.pool.Init(a, pages.Options{
				PageSize: pages.CellPageSize, HugePages: o.HugePages, Limit: c.pageLimit(), ForCache: true,
				Mappings: mappings,
			})
		},
	})
	if err := a.Reserve(account.GoHeap, c.fixedBytes()); err != nil {
		a.Close()
		return nil, fmt.Errorf("offcache: %w", err)
	}
	return c, nil
}

// fixedBytes is what an empty cache takes on the Go heap.
func (c *Cache) fixedBytes() int64 {
	return int64(unsafe.Sizeof(*c)) + int64(len(c.shards))*int64(unsafe.Sizeof(shard{})) + int64(len(c.readCounters))*int64(unsafe.Sizeof(readCounter{}))
}

// orClosed returns the cache that a call on c acts on. Each exported method begins with it.
func (c *Cache) orClosed() *Cache {
	if c != nil && c.self == c {
		return c
	}
	return c.standIn()
}

func (c *Cache) standIn() *Cache {
	if c != nil && c.self != nil {
		panic(errCopied)
	}
	closedCache.once.Do(func() {
		closedCache.Cache, _ = New(Options{MaxBytes: leastMaxBytes}) // nothing can refuse these
		_ = closedCache.Close()
		closedCache.setBounds(0, nil)
	})
	return closedCache.Cache
}

// closedCache stands in for every nil or zero cache.
var closedCache struct {
	once sync.Once
	*Cache
}

func (c *Cache) shardOf(hash uint64) *shard {
	return &c.shards[int(hash>>shardShift)&(len(c.shards)-1)]
}

func (c *Cache) locate(key []byte) (hash uint64, s *shard) {
	hash = c.hasher.Bytes(key)
	return hash, c.shardOf(hash)
}

// Trim removes expired entries, packs the others and gives all idle memory back
// to the OS. Without it, the memory of deleted entries is kept for new ones.
func (c *Cache) Trim() {
	c = c.orClosed()
	for i := range c.shards {
		c.shards[i].trim()
	}
	c.pool.Trim()
}

// Clear removes every entry, without OnEvict, and gives their memory back to the OS.
// The results of loads and updates that are running are not stored.
func (c *Cache) Clear() {
	c.orClosed().reset(false)
}

// Close gives all memory back to the OS, without OnEvict, and cancels the contexts of
// the loads that are running. It may be repeated, and may race with any call.
func (c *Cache) Close() error {
	if c = c.orClosed(); c.reset(true) {
		c.endLifetime()
		c.pool.Account().Close() // which reads Stats, so no shard may be locked
	}
	return nil
}

func (c *Cache) reset(closing bool) (wasOpen bool) {
	c.lockSlowWrites()
	defer c.unlockSlowWrites()
	if c.isClosed {
		return false
	}
	c.pool.Unmap(c.detach(closing)) // the slow part, which reads need not wait for
	return true
}

func (c *Cache) detach(closing bool) pages.Detached {
	c.shrinking.Lock()
	defer c.shrinking.Unlock()
	for i := range c.shards {
		c.shards[i].mu.Lock()
		defer c.shards[i].mu.Unlock()
	}
	c.isClosed = closing
	for i := range c.shards {
		s := &c.shards[i]
		s.isClosed = closing
		s.reset()
		s.keys.Revoke(keylock.AnyKey)
		s.misses = nil
	}
	return c.pool.Detach()
}
