package offmap

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/engine/savefile"
)

func roundTrip[K comparable, V any](t *testing.T, want map[K]V) {
	t.Helper()
	saved, restored, path := newConcurrent[K, V](t), newConcurrent[K, V](t), filepath.Join(t.TempDir(), "map")
	for key, value := range want {
		must(t, saved.Set(key, value))
	}
	must(t, errors.Join(saved.Save(path), restored.Restore(path), restored.Restore(path)))
	if got := maps.Collect(restored.All()); !reflect.DeepEqual(got, want) || restored.Len() != len(want) {
		t.Errorf("%T: %d entries came back of %d, or differ", want, restored.Len(), len(want))
	}
}

func TestSaveAndRestore(t *testing.T) {
	records := map[int]record{}
	for i := range 12_000 { // more than one block
		records[i] = recordOf(i)
	}
	type padded struct {
		Small int8
		Large int
	}
	roundTrip(t, records)
	roundTrip(t, map[padded]padded{{1, 2}: {3, 4}, {}: {-1, -1}})
	roundTrip(t, map[string][]byte{"": nil, "empty": {}, "huge": bytes.Repeat([]byte("x"), 2*fileBlockSize)})
	roundTrip(t, map[struct{}]struct{}{{}: {}})
	roundTrip(t, map[int]int{})
}

type login struct {
	User  string
	Roles []string
	Seen  time.Time
	Hits  int
}

// Each file was written by the first release of its version, and is never regenerated.
func TestGoldenFiles(t *testing.T) {
	want := login{"ada", []string{"admin", "dev"}, time.Unix(1_700_000_000, 5).UTC(), -3}
	restore := func(golden string) *Concurrent[string, login] {
		m := newConcurrent[string, login](t)
		must(t, m.Restore(golden))
		if got := maps.Collect(m.All()); !reflect.DeepEqual(got, map[string]login{"first": want, "": {}}) {
			t.Fatalf("%s gave %v", golden, got)
		}
		return m
	}
	const newest = "testdata/logins-v2.map"
	old, err := os.ReadFile(newest)
	must(t, err)
	restore(newest)
	path := filepath.Join(t.TempDir(), "map")
	for range 100 { // Two entries can be saved in either order.
		must(t, restore("testdata/logins-v1.map").Save(path))
		if now, _ := os.ReadFile(path); bytes.Equal(now, old) {
			return
		}
	}
	t.Error("Save no longer writes this file; a new format needs a new version")
}

func TestARefusedFileChangesNothing(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	m, path := NewConcurrent[int64, []string](Options{Budget: budget}), filepath.Join(t.TempDir(), "map")
	defer m.Close()
	refuse := func(what string, want error) {
		t.Helper()
		if err := m.Restore(path); !errors.Is(err, want) || m.Len() != 0 || budget.Used() != 0 {
			t.Fatalf("%s gave %v, and %d entries", what, err, m.Len())
		}
	}
	refuse("no file", fs.ErrNotExist)
	must(t, newConcurrent[int64, string](t).Save(path))
	refuse("another type", memyard.ErrTypeChanged)

	source := newConcurrent[int64, []string](t)
	must(t, errors.Join(source.Set(1, []string{"a"}), source.Set(2, nil), source.Save(path)))
	sound, err := os.ReadFile(path)
	must(t, err)
	for i := 0; i < len(sound); i += 3 {
		must(t, os.WriteFile(path, sound[:i], 0o600))
		refuse("a truncated file", memyard.ErrBadFile)
		flipped := bytes.Clone(sound)
		flipped[i] ^= 0x10
		must(t, os.WriteFile(path, flipped, 0o600))
		refuse("a flipped bit", memyard.ErrBadFile)
	}

	value, err := source.codec.Values.Append(nil, &[]string{"a"}, 100)
	must(t, err)
	good := appendEntry(nil, keyOf(1), value)
	for what, block := range map[string][]byte{
		"a cut entry":   good[:len(good)-1],
		"a huge length": bytes.Repeat([]byte{0xff}, 11),
		"a short key":   appendEntry(nil, []byte("k"), value),
		"a bad value":   appendEntry(nil, keyOf(2), []byte{0xff}),
	} {
		must(t, savefile.WriteFile(path, m.fileHeader(), func(w *savefile.Writer) error { return errors.Join(w.Block(good), w.Block(block), m.codec.EndFile(w)) }))
		refuse(what, memyard.ErrBadFile)
	}

	must(t, errors.Join(source.Set(3, make([]string, 2<<20)), source.Save(path)))
	refuse("more than the budget", memyard.ErrOutOfMemory)
}

func TestASaveThatCloseInterruptsKeepsTheOldFile(t *testing.T) {
	m, path := newConcurrent[int, int](t), filepath.Join(t.TempDir(), "map")
	must(t, errors.Join(m.Set(1, 1), m.Save(path)))
	err := savefile.WriteFile(path, m.fileHeader(), func(w *savefile.Writer) error {
		must(t, m.Close())
		return m.writeBlocks(w)
	})
	restored := newConcurrent[int, int](t)
	if must(t, restored.Restore(path)); !errors.Is(err, memyard.ErrClosed) || restored.Len() != 1 {
		t.Errorf("Save gave %v, and the file has %d entries", err, restored.Len())
	}
}

func saveEntries(t *testing.T, entries map[int]string) (path string) {
	source, path := NewConcurrent[int, string](Options{}), filepath.Join(t.TempDir(), "map")
	for key, value := range entries {
		must(t, source.Set(key, value))
	}
	must(t, errors.Join(source.Save(path), source.Close()))
	return path
}

// The room grows until the file fits, so memory runs out at every stage, merging included.
func TestRestoreAddsEverythingOrNothing(t *testing.T) {
	const limit = 4 * leastShardBytes
	for seed, counts := range [][2]int{{0, 3000}, {1000, 6000}, {6000, 1000}, {3100, 3100}, {6200, 200}} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		someEntries := func(count int, fill string) map[int]string {
			entries := map[int]string{}
			for len(entries) < count {
				entries[random.IntN(12_000)] = strings.Repeat(fill, random.IntN(12)+3000*(random.IntN(400)/399))
			}
			return entries
		}
		want, added := someEntries(counts[0], "a"), someEntries(counts[1], "b")
		path, budget := saveEntries(t, added), memyard.NewBudget(limit)
		m := NewConcurrent[int, string](Options{Budget: budget})
		must(t, m.Restore(saveEntries(t, want)))
		m.Trim()
		withheld := limit - budget.Used()
		must(t, budget.TryReserve(withheld))
		for isRestored := false; !isRestored; withheld -= pages.CellPageSize {
			err := m.Restore(path)
			if isRestored = err == nil; isRestored {
				maps.Copy(want, added)
			} else if !errors.Is(err, memyard.ErrOutOfMemory) {
				t.Fatal(err)
			}
			live := 0
			for _, value := range want {
				live += int(unsafe.Sizeof(0)) + len(value)
			}
			if got := maps.Collect(m.All()); !maps.Equal(got, want) || m.Len() != len(want) || m.Stats().Live < int64(live) {
				t.Fatalf("seed %d: after %v the map has %d entries for %d, or they differ", seed, err, m.Len(), len(want))
			}
			budget.Release(pages.CellPageSize)
		}
		for key := range want {
			m.Delete(key)
		}
		if m.Trim(); m.Stats().Live != 0 || m.set.memory.pool.Committed() != 0 {
			t.Errorf("seed %d: the emptied map holds %+v", seed, m.Stats())
		}
		must(t, m.Close())
	}
}

func TestRestoreNeedsNoRoomForEntriesThatTheMapHas(t *testing.T) {
	m, path := newOneShard(t), filepath.Join(t.TempDir(), "map")
	for key := 0; m.Set(key, key) == nil; {
		key++
	}
	must(t, errors.Join(m.Save(path), m.Restore(path)))
}

func TestRestoreOvertakesOnlyTheUpdatesOfItsKeys(t *testing.T) {
	for _, saved := range []int{2, 100} { // fewer entries than the map has, and more
		source, m, path := newOneShard(t), newOneShard(t), filepath.Join(t.TempDir(), "map")
		for key := range saved {
			must(t, source.Set(key, 1000))
		}
		for key := -10; key <= 0; key++ {
			must(t, m.Set(key, 0))
		}
		finishers := []func() error{pauseUpdate(m, -1), pauseUpdate(m, 0), pauseUpdate(m, 1)}
		must(t, errors.Join(source.Save(path), m.Restore(path)))
		for i, want := range []int{10, 1000, 1000} {
			must(t, finishers[i]())
			if got, _ := m.Get(i - 1); got != want {
				t.Errorf("after a file of %d entries, key %d has %d", saved, i-1, got)
			}
		}
	}
}

func TestRestoreMayRaceWithEveryCall(t *testing.T) {
	entries := map[int]string{}
	for key := range 2000 {
		entries[key] = strings.Repeat("r", key%50*50)
	}
	m, path := NewConcurrent[int, string](Options{}), saveEntries(t, entries)
	var wg sync.WaitGroup
	for seed := range uint64(3) {
		wg.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 0)); ; {
				key := random.IntN(len(entries))
				if value, found := m.Get(key); found && value != entries[key] && value != "set" {
					t.Errorf("key %d has %q", key, value)
				}
				switch m.Delete(random.IntN(len(entries))); random.IntN(2000) {
				case 0:
					m.Clear()
				case 1:
					m.Trim()
				case 2, 3:
					_ = m.Restore(path)
				}
				if m.Update(key, func(value *string, _ bool) bool { *value = "set"; return true }) != nil {
					return
				}
			}
		})
	}
	for range 10 {
		must(t, m.Restore(path))
	}
	must(t, m.Close())
	wg.Wait()
}
