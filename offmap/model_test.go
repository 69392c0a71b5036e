package offmap

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

type trace struct {
	name        string
	steps, keys int
	drop        uint64
	budget      int64
	huge, flaky bool
}

var traces = []trace{
	{name: "plain", steps: 200_000, keys: 20_000},
	{name: "huge pages", steps: 30_000, keys: 10_000, huge: true},
	{name: "constant hash", steps: 12_000, keys: 1500, drop: ^uint64(0)},
	{name: "four hashes", steps: 24_000, keys: 6000, drop: ^uint64(3 << 55)},
	{name: "small budget", steps: 60_000, keys: 20_000, budget: 300 << 10},
	{name: "refusing OS", steps: 60_000, keys: 20_000, flaky: true},
}

// eachTrace checks that a map leaves nothing charged or mapped.
func eachTrace(t *testing.T, run func(*testing.T, trace, Options, *rand.Rand)) {
	for _, tr := range traces {
		t.Run(tr.name, func(t *testing.T) {
			if xunsafe.RaceEnabled || testing.Short() {
				tr.steps /= 6
			}
			if xunsafe.RaceEnabled && testing.Short() {
				tr.steps /= 3
			}
			o, random, reserved := Options{Budget: memyard.NewBudget(1 << 30), HugePages: tr.huge}, rand.New(rand.NewPCG(1, 2)), vmem.Reserved()
			if tr.budget > 0 {
				o.Budget = memyard.NewBudget(tr.budget)
			}
			if tr.flaky {
				defer vmem.FailWhen(func() bool { return random.IntN(2) == 0 })()
			}
			run(t, tr, o, random)
			if o.Budget.Used() != 0 || vmem.Reserved() != reserved {
				t.Errorf("%d bytes stay charged and %d mapped", o.Budget.Used(), vmem.Reserved()-reserved)
			}
		})
	}
}

// stored reports whether Set succeeded, which only a starved map may fail to.
func (tr trace) stored(t *testing.T, err error) bool {
	if err != nil && (!errors.Is(err, memyard.ErrOutOfMemory) || tr.budget == 0 && !tr.flaky) {
		t.Fatal(err)
	}
	return err == nil
}

func TestBytesShadowsAMap(t *testing.T) {
	noise := make([]byte, 80_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	eachTrace(t, func(t *testing.T, tr trace, o Options, random *rand.Rand) {
		m, model := NewBytes(o), map[string][]byte{}
		defer m.Close()
		m.hasher.Drop(tr.drop)
		for step := 1; step <= tr.steps; step++ {
			id := random.IntN(tr.keys)
			key := fmt.Appendf(nil, "%0*d", id%23, id)
			if id == 0 {
				key = nil
			} else if id%500 == 1 {
				key = append(key, noise[:65_530+id%11]...)
			}
			want, had := model[string(key)]
			if got, ok := m.Get([]byte("x"), key); ok != had || !bytes.Equal(got[1:], want) {
				t.Fatalf("step %d: Get of key %d gave %d bytes and %v", step, id, len(got)-1, ok)
			}
			if random.IntN(5) == 0 {
				if delete(model, string(key)); m.Delete(key) != had {
					t.Fatalf("step %d: Delete did not say %v", step, had)
				}
			} else {
				size := random.IntN(20 + 200*(step*5/tr.steps%2))
				if random.IntN(100) == 0 {
					size = 1990 + random.IntN(80)
				}
				value, set := noise[random.IntN(1000):][:size], m.Set
				if step%3 == 0 {
					set = func(key, value []byte) error {
						return m.Update(key, func(old []byte, found bool) ([]byte, bool) {
							if found != had || !bytes.Equal(old, want) {
								t.Fatalf("step %d: Update of key %d got %d bytes and %v", step, id, len(old), found)
							}
							return value, true
						})
					}
				}
				if tr.stored(t, set(key, value)) {
					model[string(key)] = value
				}
			}
			if step%(tr.steps/3) == 0 {
				seen, live := map[string][]byte{}, int64(0)
				before, stats := maps.Clone(model), m.Stats()
				for key, value := range m.All() {
					seen[string(key)] = bytes.Clone(value)
					if live += int64(len(key) + len(value)); random.IntN(4) > 0 {
						delete(model, string(key))
						m.Delete(key)
					}
				}
				if !maps.EqualFunc(seen, before, bytes.Equal) || m.Len() != len(model) || stats.Live != live {
					t.Fatalf("step %d: saw %d entries of %d, and %d bytes of %d", step, len(seen), len(before), live, stats.Live)
				}
				m.Trim()
				tr.stored(t, m.Grow(random.IntN(tr.keys)))
			}
		}
	})
}

func TestMapShadowsAMap(t *testing.T) {
	eachTrace(t, func(t *testing.T, tr trace, o Options, random *rand.Rand) {
		shadow(t, tr, o, random, func(id int) uint64 { return uint64(id) << 32 })
		type padded struct {
			a int8
			b float64
		}
		shadow(t, tr, o, random, func(id int) padded { return padded{int8(id), float64(id)} })
	})
}

func TestMillionOperationsUnderConstantCollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	steps := 1_000_000
	if testing.Short() {
		steps /= 20
	}
	shadow(t, trace{steps: steps, keys: 10_000}, Options{}, rand.New(rand.NewPCG(3, 4)), func(id int) int32 { return int32(id) })
}

func shadow[K comparable](t *testing.T, tr trace, o Options, random *rand.Rand, keyOf func(int) K) {
	m, model := New[K, int](o), map[K]int{}
	defer m.Close()
	m.hasher.Drop(tr.drop)
	for step := 1; step <= tr.steps; step++ {
		key := keyOf(random.IntN(tr.keys))
		want, had := model[key]
		if got, ok := m.Get(key); ok != had || got != want {
			t.Fatalf("step %d: Get gave %d and %v, want %d and %v", step, got, ok, want, had)
		}
		switch {
		case random.IntN(5) == 0:
			if delete(model, key); m.Delete(key) != had {
				t.Fatalf("step %d: Delete did not say %v", step, had)
			}
		case step%3 == 0:
			keep := random.IntN(8) > 0
			change := func(value *int, found bool) bool {
				if *value != want || found != had {
					t.Fatalf("step %d: Update got %d and %v, want %d and %v", step, *value, found, want, had)
				}
				*value = step
				return keep
			}
			if !tr.stored(t, m.Update(key, change)) {
				break
			}
			if model[key] = step; !keep {
				delete(model, key)
			}
		case tr.stored(t, m.Set(key, step)):
			model[key] = step
		}
		if step%(tr.steps/3) != 0 {
			continue
		}
		unseen := maps.Clone(model)
		for key, value := range m.All() {
			if unseen[key] != value {
				t.Fatalf("step %d: %v is repeated, deleted or wrong", step, key)
			}
			other := keyOf(random.IntN(tr.keys))
			m.Delete(other)
			delete(model, other)
			delete(unseen, other)
			delete(unseen, key)
		}
		if m.Trim(); len(unseen) > 0 || m.Len() != len(model) {
			t.Fatalf("step %d: %d entries unseen, and %d held of %d", step, len(unseen), m.Len(), len(model))
		}
		tr.stored(t, m.Grow(random.IntN(tr.keys)))
	}
}
