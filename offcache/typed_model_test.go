package offcache

import (
	"cmp"
	"context"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

var padding = strings.Repeat("0123456789abcdefghijk", 15_000)

// someText is mostly short, and sometimes chained or many pages long.
func someText(random *rand.Rand) string {
	return padding[random.IntN(21):][:random.IntN([]int{30, 300, 300, 5000, 30, 300, 20_000, 300_000}[random.IntN(1+random.IntN(8))])]
}

// A model is a map that loses a key only through OnEvict.
type model struct {
	*testing.T
	cache   *Typed[int, string]
	entries map[int]modelEntry
}

type modelEntry struct {
	value    string
	deadline time.Time // zero for none
}

const modelTTL = 40 * time.Second

func deadlineAfter(ttl time.Duration) time.Time {
	if ttl == Forever {
		return time.Time{}
	}
	return time.Now().Add(cmp.Or(ttl, modelTTL))
}

func (e modelEntry) left() time.Duration {
	if e.deadline.IsZero() {
		return Forever
	}
	return max(time.Until(e.deadline), 0)
}

func (m *model) step(random *rand.Rand) {
	c, key, value := m.cache, random.IntN(1+random.IntN(3000)), someText(random)
	ttl := []time.Duration{0, Forever, time.Second, time.Minute}[random.IntN(4)]
	old, had := m.entries[key]
	had = had && old.left() > 0
	next, writes, agrees := modelEntry{value, deadlineAfter(ttl)}, true, true
	var err error
	switch random.IntN(8) {
	case 0:
		got, found := c.Get(key)
		left, hasTTL := c.TTL(key)
		writes, agrees = false, found == had && hasTTL == had && (!had || got == old.value && left == old.left())
	case 1:
		writes, agrees = false, c.Delete(key) == had
	case 2:
		writes, err = c.SetIfAbsent(key, value, ttl)
		agrees = writes != had
	case 3:
		writes, err = c.Renew(key, ttl)
		next.value, agrees = old.value, writes == had
	case 4:
		if writes, next.deadline = random.IntN(4) > 0, deadlineAfter(0); had {
			next.deadline = old.deadline
		}
		err = c.Update(key, func(v *string, found bool) bool {
			*v, agrees = value, found == had && (had && *v == old.value || !had && *v == "")
			return writes
		})
		_, remains := m.entries[key]
		agrees = agrees && (writes || !remains)
	case 5:
		var got string
		got, err = c.GetOrLoad(m.Context(), key, func(context.Context, int) (string, time.Duration, error) { return value, ttl, nil })
		writes, agrees = !had, had && got == old.value || !had && got == value
	default:
		err = c.SetWithTTL(key, value, ttl)
	}
	if err != nil || !agrees {
		m.Fatalf("key %d, which the model has (%v): %v", key, had, err)
	}
	if writes {
		m.entries[key] = next
	}
}

// matches checks that c has just the model's live entries.
func (m *model) matches(c *Typed[int, string]) {
	count := 0
	for key, value := range c.All() {
		if left, _ := c.TTL(key); value != m.entries[key].value || left != m.entries[key].left() {
			m.Fatalf("key %d has a wrong value, or %v left", key, left)
		}
		count++
	}
	for _, e := range m.entries {
		if e.left() > 0 {
			count--
		}
	}
	if count != 0 {
		m.Fatalf("the cache has %d more entries than the model", count)
	}
}

func TestTypedShadowsAMap(t *testing.T) {
	eachPolicy(t, func(t *testing.T, policy Policy) {
		o, path := Options{MaxBytes: 8 << 20, Policy: policy, DefaultTTL: modelTTL}, filepath.Join(t.TempDir(), "cache")
		m, random := &model{t, openTyped[int, string](t, o), map[int]modelEntry{}}, rand.New(rand.NewPCG(7, 8))
		m.cache.OnEvict(func(key int, value string, why Reason) {
			if e, had := m.entries[key]; !had || e.value != value || (e.left() == 0) != (why == Expired) {
				t.Errorf("the notice that key %d was %v is wrong or repeated", key, why)
			}
			delete(m.entries, key)
		})
		steps := shortened(4000)
		if xunsafe.RaceEnabled {
			steps = min(steps, 400)
		}
		for _, maxBytes := range []int64{1 << 20, 3 << 20, 2 << 20, 8 << 20} {
			for range steps {
				m.step(random)
				time.Sleep(10 * time.Millisecond)
			}
			if must(t, m.cache.SetMaxBytes(maxBytes)); m.cache.Stats().Committed > maxBytes {
				t.Fatalf("%+v", m.cache.Stats())
			}
			m.matches(m.cache)
			must(t, m.cache.Save(path))
			time.Sleep(5 * time.Second)
			restored := openTyped[int, string](t, Options{MaxBytes: 16 << 20, Policy: policy})
			must(t, restored.Restore(path))
			m.matches(restored)
		}
	})
}
