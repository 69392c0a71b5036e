package offmap

import (
	"bytes"
	"encoding/binary"
	"math"
	"sync"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func keyOf(id int) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(id)) }

func filledMap(t testing.TB, count int) *Map[int, int] {
	m := New[int, int](Options{})
	t.Cleanup(func() { must(t, m.Close()) })
	for id := range count {
		must(t, m.Set(id, id))
	}
	return m
}

func filled(t testing.TB, count, valueSize int) *Bytes {
	m := NewBytes(Options{})
	t.Cleanup(func() { must(t, m.Close()) })
	for id := range count {
		must(t, m.Set(keyOf(id), bytes.Repeat([]byte{byte(id)}, valueSize)))
	}
	return m
}

func TestTrimShrinksToFit(t *testing.T) {
	m := filled(t, 50_000, 60)
	full := m.Stats().Committed
	for id := range 50_000 {
		if id%20 != 0 {
			m.Delete(keyOf(id))
		}
	}
	// With larger pages of the OS, a page in use keeps its neighbours resident.
	if m.Trim(); m.Stats().Committed > full/12*int64(max(1, vmem.PageSize()/(8<<10))) {
		t.Errorf("a twentieth of the entries takes %d bytes of %d", m.Stats().Committed, full)
	}
	for key := range m.All() {
		m.Delete(key)
	}
	if m.Trim(); m.Stats() != (memyard.Stats{Allocs: 50_000, Frees: 50_000}) {
		t.Errorf("an empty map has %+v", m.Stats())
	}
}

func TestFreedCellsServeOtherSizesEvenForViews(t *testing.T) {
	m := filled(t, 20_000, 100)
	full := m.Stats().Committed
	for id := 0; id < 20_000; id += 2 {
		m.Delete(keyOf(id))
	}
	for id := 1; id < 20_000; id += 2 {
		m.View(keyOf(id), func(value []byte) { must(t, m.Set(keyOf(id-1), value[:60])) })
	}
	for key, value := range m.All() {
		if !testkit.IsFilled(value, key[0]|1) {
			t.Fatalf("key %v has %v", key, value)
		}
	}
	if m.Stats().Committed > full {
		t.Errorf("less data grew the map from %d to %d bytes", full, m.Stats().Committed)
	}
}

func TestFloatKeysFollowEquality(t *testing.T) {
	m := New[float64, int](Options{})
	defer m.Close()
	for i := range 3000 {
		must(t, m.Set(math.NaN(), i))
	}
	must(t, m.Set(0, 7))
	zero, _ := m.Get(math.Copysign(0, -1))
	if _, found := m.Get(math.NaN()); found || zero != 7 || m.Delete(math.NaN()) || m.Len() != 3001 {
		t.Errorf("NaN found: %v; -0 gives %d; %d entries", found, zero, m.Len())
	}
}

func TestExtremeTypes(t *testing.T) {
	empty, wide := New[struct{}, struct{}](Options{}), New[int64, [16<<10 - 8]byte](Options{})
	defer empty.Close()
	defer wide.Close()
	for i := range int64(300) {
		must(t, empty.Set(struct{}{}, struct{}{}))
		must(t, wide.Set(i, [16<<10 - 8]byte{9000: byte(i)}))
	}
	if v, _ := wide.Get(77); v[9000] != 77 || wide.Len() != 300 || empty.Len() != 1 {
		t.Errorf("got %d, with %d and %d entries", v[9000], wide.Len(), empty.Len())
	}
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { New[int, [16 << 10]byte](Options{}) })
	testkit.PanicsWith(t, memyard.ErrHasPointers, func() { New[string, int](Options{}) })
	testkit.PanicsWith(t, memyard.ErrHasPointers, func() { New[int, struct{ p *int }](Options{}) })
}

func TestChangesDuringIteration(t *testing.T) {
	m := filled(t, 2000, 1)
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() {
		for range m.All() {
			must(t, m.Set([]byte("new"), nil))
		}
	})
	seen := 0
	for range m.All() {
		m.Clear()
		seen++
	}
	if must(t, m.Set(nil, nil)); seen != 1 || m.Len() != 1 {
		t.Errorf("saw %d entries and holds %d", seen, m.Len())
	}
}

func TestUpdateAddsChangesAndRemoves(t *testing.T) {
	m, key := filled(t, 0, 0), []byte("key")
	for _, want := range []string{"x", "xx", "xxx"} {
		must(t, m.Update(key, func(value []byte, _ bool) ([]byte, bool) { return append(value, 'x'), true }))
		if got, _ := m.Get(nil, key); string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	for range 2 {
		must(t, m.Update(key, func(value []byte, _ bool) ([]byte, bool) { return value, false }))
	}
	type odd struct{ a, b, c uint16 }
	words, odds := ValuesOf[[3]int64](m), ValuesOf[odd](m)
	for range 3 {
		must(t, words.Update(keyOf(1), func(value *[3]int64, _ bool) bool { value[2]++; return true }))
		must(t, words.Update(keyOf(2), func(value *[3]int64, found bool) bool { value[1]++; return !found }))
		must(t, odds.Update(keyOf(3), func(value *odd, _ bool) bool { *value = odd{value.b, value.c, value.a + 1}; return true }))
	}
	one, _ := words.Get(keyOf(1))
	two, _ := words.Get(keyOf(2))
	if three, _ := odds.Get(keyOf(3)); one != [3]int64{2: 3} || two != [3]int64{1: 1} || three != (odd{1, 1, 1}) || m.Len() != 3 {
		t.Errorf("got %v, %v and %v, of %d entries", one, two, three, m.Len())
	}
}

func TestReadersRunTogether(t *testing.T) {
	m := filled(t, 3000, 10)
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			for key, value := range m.All() {
				if got, _ := m.Get(nil, key); !bytes.Equal(got, value) {
					t.Errorf("key %v has %v and %v", key, got, value)
				}
			}
		})
	}
	wg.Wait()
}

func TestOperationsDoNotAllocate(t *testing.T) {
	m, key, buffer := filled(t, 100, 10), keyOf(-1), make([]byte, 64)
	values, numbers := ValuesOf[int](m), filledMap(t, 10)
	if n := testing.AllocsPerRun(100, func() {
		must(t, m.Set(key, buffer))
		m.Get(buffer[:0], key)
		m.Delete(key)
		must(t, m.Update(key, func(value []byte, _ bool) ([]byte, bool) { return append(value, buffer...), true }))
		m.Delete(key)
		local := [8]byte{7: 1}
		must(t, values.Update(local[:], keepInt))
		must(t, values.Set(local[:], 1))
		must(t, numbers.Update(1, keepInt))
		numbers.GetMany([]int{1, 2}, func(int, int) {})
		m.GetMany([][]byte{local[:]}, func(int, []byte) {})
		values.GetMany([][]byte{local[:]}, func(int, int) {})
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestKeysThatDifferInOneByteAreDistinct(t *testing.T) {
	m := filled(t, 0, 0)
	m.hasher.Drop(^uint64(0))
	for length := range 26 {
		m.Clear()
		must(t, m.Set(make([]byte, length), nil))
		if _, found := m.Get(nil, make([]byte, length+1)); found {
			t.Errorf("a key of %d bytes is found by a longer one", length)
		}
		for i := range length {
			other := make([]byte, length)
			other[i] = 1
			if _, found := m.Get(nil, other); found {
				t.Errorf("byte %d of %d is not compared", i, length)
			}
		}
	}
}
