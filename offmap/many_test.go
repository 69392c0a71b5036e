package offmap

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

// A batchMap is any of the maps, with numbers for its keys and values.
type batchMap struct {
	set     func(key, value int) error
	getMany func(keys []int, found func(i, value int))
	clear   func()
	close   func() error
	delete  func(key int) bool
	trim    func()
}

func convert[T any](ids []int, to func(int) T) (keys []T) {
	for _, id := range ids {
		keys = append(keys, to(id))
	}
	return keys
}

func eachBatchMap(t *testing.T, run func(*testing.T, batchMap)) {
	plain, raw, typed, shared := filledMap(t, 0), filled(t, 0, 0), filled(t, 0, 0), newConcurrent[string, []int](t)
	values := ValuesOf[int](typed)
	for name, m := range map[string]batchMap{
		"Map": {plain.Set, plain.GetMany, plain.Clear, plain.Close, plain.Delete, plain.Trim},
		"Bytes": {
			func(key, value int) error {
				return raw.Set(keyOf(key), append(keyOf(value), make([]byte, key%7*400)...))
			},
			func(keys []int, found func(i, value int)) {
				raw.GetMany(convert(keys, keyOf), func(i int, value []byte) { found(i, int(binary.LittleEndian.Uint64(value))) })
			}, raw.Clear, raw.Close, func(key int) bool { return raw.Delete(keyOf(key)) }, raw.Trim,
		},
		"Values": {
			func(key, value int) error { return values.Set(keyOf(key), value) },
			func(keys []int, found func(i, value int)) { values.GetMany(convert(keys, keyOf), found) }, typed.Clear, typed.Close,
			func(key int) bool { return typed.Delete(keyOf(key)) }, typed.Trim,
		},
		"Concurrent": {
			func(key, value int) error { return shared.Set(strconv.Itoa(key), []int{value}) },
			func(keys []int, found func(i, value int)) {
				shared.GetMany(convert(keys, strconv.Itoa), func(i int, value []int) { found(i, value[0]) })
			}, shared.Clear, shared.Close, func(key int) bool { return shared.Delete(strconv.Itoa(key)) }, shared.Trim,
		},
	} {
		t.Run(name, func(t *testing.T) { run(t, m) })
	}
}

func upTo(count int) (ids []int) {
	for id := range count {
		ids = append(ids, id)
	}
	return ids
}

func TestGetManyFindsWhatIsThereInOrder(t *testing.T) {
	eachBatchMap(t, func(t *testing.T, m batchMap) {
		const count = 3000
		m.getMany(upTo(3), nil)
		for key := range count {
			must(t, m.set(key, 3*key))
		}
		for _, length := range []int{0, 1, batchSize - 1, batchSize, batchSize + 1, 3 * count} {
			keys := convert(upTo(length), func(i int) int { return i * 1999 % (2 * count) })
			var got, want [][2]int
			for i, key := range keys {
				if key < count {
					want = append(want, [2]int{i, 3 * key})
				}
			}
			if m.getMany(keys, func(i, value int) { got = append(got, [2]int{i, value}) }); !slices.Equal(got, want) {
				t.Errorf("%d keys gave %d values, want %d", length, len(got), len(want))
			}
		}
	})
}

func TestGetManyLooksPastAWrongGuess(t *testing.T) {
	const count = 100
	m := filledMap(t, 0)
	m.hasher.Drop(^uint64(0))
	for key := range count {
		must(t, m.Set(key, -key))
	}
	var got []int
	if m.GetMany(upTo(2*count), func(_, value int) { got = append(got, -value) }); !slices.Equal(got, upTo(count)) {
		t.Errorf("got %v", got)
	}
}

func TestGetManySeesWhatItsFunctionWrites(t *testing.T) {
	eachBatchMap(t, func(t *testing.T, m batchMap) {
		const count = 2*batchSize + 5
		must(t, m.set(0, 0))
		calls := 0
		m.getMany(upTo(count), func(i, value int) {
			if calls++; value != 2*i {
				t.Errorf("key %d has %d", i, value)
			}
			m.clear() // unmaps all that the batch has looked at
			must(t, m.set(i+1, value+2))
		})
		if calls != count {
			t.Errorf("%d calls, want %d", calls, count)
		}
	})
}

func TestGetManyStopsAtAClose(t *testing.T) {
	keys, plain, raw, shared := []int{0, 1}, filledMap(t, 2), filled(t, 2, 1), newConcurrent[float64, int](t)
	testkit.PanicsWith(t, memyard.ErrClosed, func() { plain.GetMany(keys, func(int, int) { must(t, plain.Close()) }) })
	testkit.PanicsWith(t, memyard.ErrClosed, func() { raw.GetMany(convert(keys, keyOf), func(int, []byte) { must(t, raw.Close()) }) })
	must(t, shared.Set(0, 0))
	var got []int
	shared.GetMany([]float64{math.NaN(), 0, 0}, func(i, _ int) {
		got = append(got, i)
		must(t, shared.Close())
	})
	if !slices.Equal(got, []int{1}) {
		t.Errorf("found %v", got)
	}
}

// What GetMany has found ahead is out of date after any of these writes.
func TestGetManyAgainstAModelThatItsFunctionChanges(t *testing.T) {
	eachBatchMap(t, func(t *testing.T, m batchMap) {
		random, model := rand.New(rand.NewPCG(3, 3)), map[int]int{}
		for range 300 {
			first := random.IntN(3000)
			keys := convert(upTo(random.IntN(6*stride)), func(int) int { return first + random.IntN(40) })
			next := 0
			passTo := func(end int) {
				for ; next < end; next++ {
					if _, ok := model[keys[next]]; ok {
						t.Fatalf("key %d was passed over", keys[next])
					}
				}
			}
			set := func(key int) {
				model[key] = random.IntN(1000)
				must(t, m.set(key, model[key]))
			}
			for range 30 {
				set(first + random.IntN(40))
			}
			m.getMany(keys, func(i, value int) {
				if want, ok := model[keys[i]]; !ok || value != want {
					t.Fatalf("key %d has %d, want %d, %t", keys[i], value, want, ok)
				}
				passTo(i)
				next++
				switch key := first + random.IntN(40); random.IntN(30) {
				case 0, 1:
					set(key)
				case 2, 3:
					delete(model, key)
					m.delete(key)
				case 4:
					m.trim()
				}
			})
			passTo(len(keys))
		}
	})
}
