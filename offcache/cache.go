package offcache

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"time"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

const (
	// leastShardBytes keeps a shard's partly filled pages a small share of it.
	leastShardBytes    = 4 << 20
	mostShards         = 256
	shardsPerProcessor = 64

	// goHeapShare is the part of MaxBytes, one in so many, that is set aside for
	// the lists of pages on the Go heap. They take a few bytes for each page.
	goHeapShare = 256
)

// A Cache maps keys to values, both bytes of any length, and evicts entries to
// stay within its limit. Make one with [New].
//
// It owns copies of its keys and values, and gives out only copies. Any goroutine
// may call any method. A cache that is dropped without Close never gives its
// memory back. After Close, Set returns [memyard.ErrClosed], and calls that reach
// for entries panic with it.
type Cache struct {
	hasher  hashtable.Hasher
	shards  []shard // a power of two
	policy  Policy
	onEvict func(key, value []byte, why Reason)
	epoch   time.Time // expiry times count from here

	maxEntry  int64
	bulkyFrom int64 // entries above this size are written one at a time
	pool      pages.Pool

	// waiter is taken before any shard's lock, by whoever may wait for one shard
	// while holding another.
	waiter invariant.Mutex[invariant.CacheWaiter]
}

// New returns an empty cache, which maps nothing until it is used.
func New(o Options) (*Cache, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	room := o.MaxBytes
	if o.Budget != nil {
		room = min(room, o.Budget.Limit())
	}
	wanted := min(room/leastShardBytes, int64(shardsPerProcessor*runtime.GOMAXPROCS(0)), mostShards)
	shards := 1 << bits.Len64(uint64(wanted)>>1)
	c := &Cache{
		hasher: hashtable.NewHasher(), shards: make([]shard, shards),
		policy: o.Policy, onEvict: o.OnEvict, epoch: time.Now(),
		// Unfinished entries cannot be evicted. These bounds keep all of them
		// together well under the limit.
		maxEntry: min(room/2, math.MaxInt/2), bulkyFrom: room / int64(8*shards),
	}
	for i := range c.shards {
		c.shards[i].init(c)
	}
	fixed := int64(unsafe.Sizeof(*c)) + int64(shards)*int64(unsafe.Sizeof(shard{}))
	a := account.Open(c, account.Options[Cache]{
		Kind: "offcache.Cache", Sampler: sampler.New(memyard.Debug{}), Name: o.Name, Budget: o.Budget,
		Stats: (*Cache).Stats, Trim: func(c *Cache) { c.pool.TryTrim() },
		Finish: func(a *account.Account) {
			c.pool.Init(a, pages.Options{
				PageSize: pages.CellPageSize, HugePages: o.HugePages, HugeWhenLarge: true,
				Limit: o.MaxBytes - o.MaxBytes/goHeapShare - fixed,
			})
		},
	})
	if err := a.Reserve(account.GoHeap, fixed); err != nil {
		a.Close()
		return nil, fmt.Errorf("offcache: %w", err)
	}
	return c, nil
}

// shardOf uses bits of the hash that the index does not.
func (c *Cache) shardOf(hash uint64) *shard { return &c.shards[int(hash>>8)&(len(c.shards)-1)] }

// Get appends the value of key to dst, and reports whether there is one.
func (c *Cache) Get(dst, key []byte) ([]byte, bool) {
	hash := c.hasher.Bytes(key)
	s := c.shardOf(hash)
	s.mu.Lock()
	ref, e := s.find(hash, key)
	if e == nil || e.flags&(mortal|chained) != 0 {
		return s.finishGet(dst, ref, e)
	}
	dst = append(dst, e.plainBody(len(key))[len(key):]...)
	s.counts.Hits++
	s.touch(ref, e)
	s.mu.Unlock()
	return dst, true
}

// finishGet is the rest of Get for a miss or an unusual entry. It unlocks s.
func (s *shard) finishGet(dst []byte, ref pages.Ref, e *entry) ([]byte, bool) {
	s.mustBeOpen()
	if e != nil && s.isExpired(e) {
		s.remove(ref, Expired)
		e = nil
	}
	if e == nil {
		s.counts.Misses++
	} else {
		keyLen, valueLen := e.lengths()
		dst = s.appendBody(dst, e, keyLen, valueLen)
		s.counts.Hits++
		s.touch(ref, e)
	}
	s.unlock()
	return dst, e != nil
}

// Set stores a copy of value under a copy of key, with no lifetime, and evicts
// what it must.
//
// It returns [ErrTooLarge] and changes nothing if they exceed
// [Cache.MaxEntryBytes]. It returns [memyard.ErrOutOfMemory] if a Budget or the OS
// leaves too little even with everything evicted; the key's old value is then gone.
func (c *Cache) Set(key, value []byte) error { return c.set(key, value, never) }

// SetWithTTL is [Cache.Set] for an entry that expires after ttl, by the monotonic
// clock. A ttl of 0 means no lifetime, and a negative one is
// [memyard.ErrInvalidArgument].
func (c *Cache) SetWithTTL(key, value []byte, ttl time.Duration) error {
	if ttl < 0 {
		return fmt.Errorf("offcache: %w: the lifetime %v is negative", memyard.ErrInvalidArgument, ttl)
	}
	expiry := never
	if ttl > 0 {
		now := c.now()
		expiry = now + min(ttl, never-now)
	}
	return c.set(key, value, expiry)
}

func (c *Cache) set(key, value []byte, expiry time.Duration) error {
	size := int64(len(key)) + int64(len(value))
	if size > c.maxEntry {
		return fmt.Errorf("offcache: %w: the key and value take %d bytes, and the most is %d", ErrTooLarge, size, c.maxEntry)
	}
	c.pool.GrowAhead()
	w := write{hash: c.hasher.Bytes(key), key: key, value: value, expiry: expiry}
	s := c.shardOf(w.hash)
	if size <= c.bulkyFrom {
		s.mu.Lock()
		err := s.set(&w)
		s.unlock()
		if err == nil || !errors.Is(err, errMustWait) {
			return err
		}
	}
	w.mayWait = true
	c.waiter.Lock()
	s.mu.Lock()
	err := s.set(&w)
	c.waiter.Unlock()
	s.unlock()
	return err
}

// Delete removes key and reports whether it was there and had not expired.
func (c *Cache) Delete(key []byte) bool {
	hash := c.hasher.Bytes(key)
	s := c.shardOf(hash)
	s.mu.Lock()
	s.mustBeOpen()
	ref, e := s.find(hash, key)
	deleted := e != nil && s.remove(ref, Deleted) == Deleted
	s.unlock()
	return deleted
}

// MaxEntryBytes returns the most that a key and its value may take together:
// half of MaxBytes, or of the Budget's limit if that is less.
func (c *Cache) MaxEntryBytes() int64 { return c.maxEntry }

// Trim removes expired entries, packs the others and gives all idle memory back
// to the OS. Without it, the memory of deleted entries is kept for new ones.
func (c *Cache) Trim() {
	for i := range c.shards {
		c.shards[i].trim()
	}
	c.pool.Trim()
}

// Clear removes every entry, without OnEvict, and gives their memory back to the OS.
func (c *Cache) Clear() {
	if wasOpen := c.reset(false); !wasOpen {
		panic(errClosed)
	}
}

// Close gives all memory back to the OS, without OnEvict. It may be repeated.
func (c *Cache) Close() error {
	if wasOpen := c.reset(true); wasOpen {
		c.pool.Account().Close() // which reads Stats, so no shard may be locked
	}
	return nil
}

func (c *Cache) reset(closing bool) (wasOpen bool) {
	c.waiter.Lock()
	defer c.waiter.Unlock()
	for i := range c.shards {
		c.shards[i].mu.Lock()
		defer c.shards[i].mu.Unlock()
	}
	if c.shards[0].closed {
		return false
	}
	for i := range c.shards {
		c.shards[i].reset()
		c.shards[i].closed = closing
	}
	c.pool.Reset()
	return true
}
