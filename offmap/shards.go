package offmap

import (
	"math/bits"
	"math/rand/v2"
	"runtime"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/keylock"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/invariant"
)

const (
	shardsPerProcessor = 16
	mostShards         = 256

	// leastShardBytes keeps the partly filled pages of the shards a small share of a budget.
	leastShardBytes = 2 << 20
)

// A shardSet is the part of a Concurrent that knows only bytes. Its memory is freed
// when it is collected; see pages.Mappings.
type shardSet struct {
	hasher hashtable.Hasher
	shards []shard // a power of two
	memory memory

	resetting invariant.Mutex[invariant.MapReset] // keeps Clear and Close from unmapping under each other, or under setAll
}

func newShardSet(o Options) *shardSet {
	wanted := int64(min(shardsPerProcessor*runtime.GOMAXPROCS(0), mostShards))
	if o.Budget != nil {
		wanted = min(wanted, o.Budget.Limit()/leastShardBytes)
	}
	set := &shardSet{hasher: hashtable.NewHasher(), shards: make([]shard, 1<<bits.Len64(uint64(wanted)>>1))}
	for i := range set.shards {
		set.shards[i].store.init(&set.memory, &set.hasher)
	}
	set.memory.observe = set.ownStats
	set.memory.open("offmap.Concurrent", o, pages.CellPageSize)
	return set
}

func (set *shardSet) locate(key []byte) (s *shard, hash uint64) {
	hash = set.hasher.Bytes(key)
	return set.shardOf(hash), hash
}

// shardIndex chooses by bits of the hash that a shard's table does not use.
func (set *shardSet) shardIndex(hash uint64) int { return int(hash>>8) & (len(set.shards) - 1) }

func (set *shardSet) shardOf(hash uint64) *shard { return &set.shards[set.shardIndex(hash)] }

// walk calls visit with a copy of each entry, and no lock held, until it returns false.
// It returns errClosed if the map was closed before it was done.
func (set *shardSet) walk(visit func(key, value []byte) bool) error {
	var hashes []uint64
	var entries []byte
	first := int(rand.Int32N(mostShards))
	for i := range set.shards {
		s, round := &set.shards[(first+i)%len(set.shards)], hashtable.NewRound(rand.Uint64())
		for more := true; more; {
			hashes, more = s.listHashes(hashes, &round)
			for _, hash := range hashes {
				entries = s.appendEntries(entries[:0], hash)
				for rest := entries; len(rest) > 0; {
					var key, value []byte
					if key, value, rest, _ = cutEntry(rest); !visit(key, value) {
						return nil
					}
				}
			}
		}
	}
	if set.isClosed() {
		return errClosed
	}
	return nil
}

func (set *shardSet) isClosed() bool {
	s := &set.shards[0]
	ticket := s.lock.RLock()
	defer s.lock.RUnlock(ticket)
	return s.isClosed
}

func (set *shardSet) count() (entries int, sum entryCounter) {
	for i := range set.shards {
		n, t := set.shards[i].count()
		entries += n
		sum.add(t)
	}
	return entries, sum
}

func (set *shardSet) stats() memyard.Stats {
	_, sum := set.count()
	return set.memory.stats(sum)
}

// ownStats leaves out the bytes of the large entries, which their heap reports under the
// same name.
func (set *shardSet) ownStats() memyard.Stats {
	_, sum := set.count()
	s := set.memory.pool.Stats()
	s.Live, s.Allocs, s.Frees = max(sum.live-set.memory.large.stats().Live, 0), sum.allocs, sum.frees
	return s
}

func (set *shardSet) trim() {
	for i := range set.shards {
		set.shards[i].shrink()
	}
	set.memory.trim()
}

// reset unmaps after it has released the shards, since that takes time in proportion to
// the map. No call can fault: they have all left, and the shards no longer lead there.
func (set *shardSet) reset(closing bool) {
	set.resetting.Lock()
	defer set.resetting.Unlock()
	if set.isClosed() {
		return
	}
	set.memory.release(set.empty(closing))
	if closing {
		set.memory.pool.Account().Close()
	}
}

// empty holds every shard's lock at once, because the shards share their memory.
func (set *shardSet) empty(closing bool) detached {
	set.lockAll()
	defer set.unlockAll()
	for i := range set.shards {
		s := &set.shards[i]
		s.version++
		s.store.reset()
		s.isClosed = closing
		s.keys.Revoke(keylock.AnyKey)
	}
	return set.memory.detach()
}

func (set *shardSet) lockAll() {
	for i := range set.shards {
		set.shards[i].lock.Lock()
	}
}

func (set *shardSet) unlockAll() {
	for i := range set.shards {
		set.shards[i].lock.Unlock()
	}
}
