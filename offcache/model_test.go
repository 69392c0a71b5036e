package offcache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// The model loses a key only through OnEvict, so it must match the cache exactly.
func TestCacheShadowsAMap(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for name, tr := range map[string]struct {
		o     Options
		steps int
		drop  uint64
	}{
		"one shard":     {o: Options{MaxBytes: 1 << 20}, steps: 100_000},
		"LRU":           {o: Options{MaxBytes: 1 << 20, Policy: LRU}, steps: 50_000},
		"two shards":    {o: Options{MaxBytes: 8 << 20}, steps: 150_000},
		"budget":        {o: Options{MaxBytes: 1 << 30, Budget: memyard.NewBudget(2 << 20)}, steps: 50_000},
		"constant hash": {o: Options{MaxBytes: 1 << 20}, steps: 6000, drop: ^uint64(0)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if tr.steps = shortened(tr.steps); xunsafe.RaceEnabled {
					tr.steps /= 3
				}
				model, expiry := map[string][]byte{}, map[string]time.Time{}
				expired := func(key string) bool { return !expiry[key].IsZero() && !expiry[key].After(time.Now()) }
				tr.o.OnEvict = func(key, value []byte, why Reason) {
					if want, had := model[string(key)]; !had || !bytes.Equal(value, want) || expired(string(key)) != (why == Expired) {
						t.Fatalf("a notice of %d bytes, %v, is wrong or repeated", len(value), why)
					}
					delete(model, string(key))
					delete(expiry, string(key))
				}
				c, random := open(t, tr.o), rand.New(rand.NewPCG(5, 6))
				c.hasher.Drop(tr.drop)
				for step := 1; step <= tr.steps; step++ {
					id := random.IntN(1 + random.IntN(30_000))
					key := keyOf(id)
					if id%100 == 1 {
						key = append(bytes.Clone(noise[:id/4]), key...)
					}
					want, had := model[string(key)]
					had = had && !expired(string(key))
					switch op := random.IntN(10); {
					case op < 3:
						if got, ok := c.Get(nil, key); ok != had || ok && !bytes.Equal(got, want) {
							t.Fatalf("step %d: Get gave %d bytes and %v, want %d and %v", step, len(got), ok, len(want), had)
						}
					case op == 3:
						if c.Delete(key) != had {
							t.Fatalf("step %d: Delete did not say %v", step, had)
						}
					default:
						size := random.IntN([]int{20, 6000, 300}[step*6/tr.steps%3])
						if random.IntN(3000) == 0 {
							size = random.IntN(500_000)
						}
						value, ttl := noise[random.IntN(1000):][:size], time.Duration(max(0, random.IntN(40)-25))*time.Second
						must(t, c.SetWithTTL(key, value, ttl))
						if model[string(key)] = value; ttl > 0 {
							expiry[string(key)] = time.Now().Add(ttl)
						}
					}
					if step%1000 == 0 {
						time.Sleep(time.Second)
					}
					if step%(tr.steps/5) == 0 {
						if c.Stats().Committed > tr.o.MaxBytes || c.Len() != len(model) {
							t.Fatalf("step %d: %+v with %d entries, want %d", step, c.Stats(), c.Len(), len(model))
						}
						c.Trim()
						seen, live := map[string][]byte{}, int64(0)
						for key, value := range c.All() {
							seen[string(key)] = bytes.Clone(value)
							live += int64(len(key) + len(value))
						}
						if !maps.EqualFunc(seen, model, bytes.Equal) || live != c.Stats().Live {
							t.Fatalf("step %d: saw %d entries of %d, and %d bytes of %d", step, len(seen), len(model), live, c.Stats().Live)
						}
					}
				}
			})
		})
	}
}

// A value is its key, its own length, and then one byte repeated.
func stamp(buffer, key []byte, size int, fill byte) []byte {
	value := binary.LittleEndian.AppendUint32(append(buffer[:0], key...), uint32(size))[:size]
	testkit.Fill(value[12:], fill)
	return value
}

func isWhole(key, value []byte) bool {
	return len(value) > 12 && bytes.HasPrefix(value, key) &&
		int(binary.LittleEndian.Uint32(value[8:])) == len(value) && testkit.IsFilled(value[12:], value[12])
}

func TestRacingCallsSeeWholeValues(t *testing.T) {
	for _, policy := range []Policy{ScanResistant, LRU} {
		const maxBytes = 8 << 20
		check := func(key, value []byte) {
			if !isWhole(key, value) {
				t.Errorf("key %v has a torn or foreign value of %d bytes", key, len(value))
			}
		}
		c := open(t, Options{MaxBytes: maxBytes, Policy: policy, OnEvict: func(key, value []byte, _ Reason) { check(key, value) }})
		steps := max(shortened(24_000), 8000)
		if xunsafe.RaceEnabled {
			steps = 3000
		}
		var wg sync.WaitGroup
		for worker := range 6 {
			wg.Go(func() {
				random, buffer := rand.New(rand.NewPCG(uint64(worker), 1)), make([]byte, maxBytes/2)
				for step := 0; step < steps && !t.Failed(); step++ {
					key := keyOf(random.IntN(1 + random.IntN(20_000)))
					var err error
					switch op := random.IntN(12_000); {
					case op == 0:
						c.Trim()
					case op == 1 && worker == 0:
						c.Clear()
					case op == 2:
						for key, value := range c.All() {
							check(key, value)
						}
					case op < 8:
						err = c.Set(key, stamp(buffer, key, 13+random.IntN(maxBytes/2-21), byte(step)))
					case op < 500:
						c.Delete(key)
					case op < 700:
						keys := [][]byte{key, keyOf(random.IntN(100)), keyOf(0)}
						c.GetMany(keys, func(i int, value []byte) { check(keys[i], value) })
					case op < 6000:
						err = c.SetWithTTL(key, stamp(buffer, key, 13+random.IntN(5000), byte(step)), time.Duration(op%4/3)*time.Millisecond)
					default:
						if value, ok := c.Get(buffer[:0], key); ok {
							check(key, value)
						}
					}
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		if n := c.Counts(); n.Hits == 0 || n.Evictions == 0 || c.Stats().Committed > maxBytes {
			t.Errorf("%+v, %+v", n, c.Stats())
		}
	}
}

func TestRacingReadersKeepTheQueueAndTheCounts(t *testing.T) {
	const keys, workers, reads = 8, 4, 5000
	c := open(t, Options{MaxBytes: 1 << 20, Policy: LRU})
	setRange(t, c, 0, keys, 100)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for range reads / keys {
				hitsInRange(c, 0, keys)
			}
		})
	}
	wg.Wait()
	setRange(t, c, keys, 3000, 500)
	if n := c.Counts(); n.Hits != workers*reads || hitsInRange(c, 0, keys) != 0 {
		t.Errorf("%+v, and %d of the oldest entries are left", n, hitsInRange(c, 0, keys))
	}
}

func TestCloseMayRaceWithSet(t *testing.T) {
	c := open(t, Options{MaxBytes: 8 << 20})
	var wg sync.WaitGroup
	for worker := range 3 {
		wg.Go(func() {
			value := make([]byte, 100<<(7*worker))
			var err error
			for id := 0; err == nil; id++ {
				err = c.Set(keyOf(id), value)
			}
			if !errors.Is(err, memyard.ErrClosed) {
				t.Error(err)
			}
		})
	}
	testkit.Eventually(t, "it evicts", func() bool { return c.Counts().Evictions > 0 })
	must(t, c.Close())
	wg.Wait()
	if _, ok := c.Get(nil, keyOf(0)); ok || c.Delete(keyOf(0)) {
		t.Error("a closed cache has an entry")
	}
}

// Past 32 MiB a write may add a huge page, with no lock held.
func TestLargeCacheGrowsBesideTrimAndClear(t *testing.T) {
	const maxBytes = 48 << 20
	c := open(t, Options{MaxBytes: maxBytes})
	var wg sync.WaitGroup
	for worker := range 3 {
		wg.Go(func() {
			buffer := make([]byte, 30_000)
			for step := 1; step <= 1500 && !t.Failed(); step++ {
				key := keyOf(3*step + worker)
				err := c.Set(key, stamp(buffer, key, len(buffer), byte(step)))
				if value, ok := c.Get(buffer[:0], key); err != nil || ok && !isWhole(key, value) {
					t.Errorf("key %v is torn, or: %v", key, err)
				}
				switch committed := c.pool.Stats().Committed; {
				case committed > maxBytes:
					t.Errorf("%d bytes are committed", committed)
				case worker == 0 && committed > 40<<20:
					c.Clear()
				case worker == 1 && step%200 == 0:
					c.Trim()
				}
			}
		})
	}
	wg.Wait()
}
