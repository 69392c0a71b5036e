package offcache

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// skipUnderRace is for a long test with one goroutine, in which the detector has nothing to find.
func skipUnderRace(t *testing.T) {
	if xunsafe.RaceEnabled {
		t.Skip("slow, and not concurrent")
	}
}

func eachPolicy(t *testing.T, test func(*testing.T, Policy)) {
	for name, policy := range map[string]Policy{"ScanResistant": ScanResistant, "LRU": LRU} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, policy) }) })
	}
}

func TestExpiredEntriesGoBeforeLiveOnes(t *testing.T) {
	skipUnderRace(t)
	const lasting = 12_000 // in a cache of four shards, which they fill to a quarter
	value := make([]byte, 4<<20)
	for name, expire := range map[string]func(t *testing.T, c *Cache){
		"each before the next": func(t *testing.T, c *Cache) {
			for id := range 400 {
				must(t, c.SetWithTTL(keyOf(-1-id), value[:64<<10], time.Millisecond))
				time.Sleep(time.Millisecond)
			}
		},
		"one huge, in another shard": func(t *testing.T, c *Cache) {
			must(t, c.SetWithTTL(keyOf(-1), value, time.Hour))
			must(t, c.SetWithTTL(keyOf(-2), value, time.Hour))
			time.Sleep(time.Hour)
		},
		"renewed to a shorter life": func(t *testing.T, c *Cache) {
			for id := range 8000 {
				must(t, c.SetWithTTL(keyOf(-1-id), value[:1000], time.Duration(id%2)*time.Hour))
				_, err := c.Renew(keyOf(-1-id), time.Second)
				must(t, err)
			}
			time.Sleep(time.Second)
		},
		"mixed sizes and lifetimes": func(t *testing.T, c *Cache) {
			random := rand.New(rand.NewPCG(1, 2))
			for id := range 12_000 {
				must(t, c.SetWithTTL(keyOf(-1-id), value[:random.IntN(16<<random.IntN(12))], time.Duration(1+random.IntN(3000))))
				time.Sleep(time.Nanosecond)
			}
			time.Sleep(3000)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachPolicy(t, func(t *testing.T, policy Policy) {
				c := open(t, Options{MaxBytes: 16 << 20, Policy: policy})
				for id := range lasting {
					must(t, c.SetWithTTL(keyOf(id), value[:300], time.Duration(id%2)*24*time.Hour))
				}
				expire(t, c)
				must(t, c.Set(keyOf(lasting), value))
				if setRange(t, c, lasting+1, lasting+6000, 1000); c.Counts().Evictions != 0 || hitsInRange(c, 0, lasting) != lasting {
					t.Errorf("%+v", c.Counts())
				}
			})
		})
	}
}

func TestExpiredEntriesDoNotPileUp(t *testing.T) {
	skipUnderRace(t)
	synctest.Test(t, func(t *testing.T) {
		c, random := open(t, Options{MaxBytes: 7 << 20}), rand.New(rand.NewPCG(3, 4))
		for id := range 30_000 {
			must(t, c.SetWithTTL(keyOf(id), nil, time.Duration(1+random.IntN(8000))))
			time.Sleep(time.Nanosecond)
		}
		if n := c.Len(); n > 5000 {
			t.Errorf("%d entries are held for about 4000 live ones", n)
		}
	})
}

func TestScanOfAnySizeLeavesHotEntries(t *testing.T) {
	skipUnderRace(t)
	const maxBytes, hot = 16 << 20, 20_000
	for _, size := range []int{1 << 20, 3000, 100_000, 5 << 20}[:shortened(4)] {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			c := open(t, Options{MaxBytes: maxBytes})
			setRange(t, c, 0, hot, 400)
			hitsInRange(c, 0, hot)
			for range 1 + min(size/100_000, 1) { // large values come round again, long after their eviction
				setRange(t, c, hot, hot+2*maxBytes/size, size)
			}
			if hits := hitsInRange(c, 0, hot); hits != hot {
				t.Errorf("%d of %d hot entries are left", hits, hot)
			}
		})
	}
}

func TestLRUKeepsItsOrderAcrossShards(t *testing.T) {
	skipUnderRace(t)
	const hot, large = 2000, 2 << 20
	c := open(t, Options{MaxBytes: 16 << 20, Policy: LRU})
	setRange(t, c, 0, hot, 400)
	for id := hot; id < hot+24; id++ {
		if setRange(t, c, id, id+1, large); hitsInRange(c, 0, hot) != hot {
			t.Fatalf("large value %d evicted an entry that was just used", id-hot)
		}
	}
	if hits := hitsInRange(c, hot+20, hot+24); hits != 4 {
		t.Errorf("%d of the 4 newest large values are left", hits)
	}
}
