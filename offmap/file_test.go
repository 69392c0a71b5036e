package offmap

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/memyard/memyard"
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

// The file was written by the first release of the format, and is never regenerated.
func TestGoldenFile(t *testing.T) {
	const golden = "testdata/logins-v1.map"
	want := login{"ada", []string{"admin", "dev"}, time.Unix(1_700_000_000, 5).UTC(), -3}
	m, path := newConcurrent[string, login](t), filepath.Join(t.TempDir(), "map")
	must(t, m.Restore(golden))
	if got := maps.Collect(m.All()); !reflect.DeepEqual(got, map[string]login{"first": want, "": {}}) {
		t.Errorf("restored %v", got)
	}
	// Two entries can be saved in either order.
	old, err := os.ReadFile(golden)
	must(t, err)
	for range 100 {
		must(t, m.Save(path))
		if now, _ := os.ReadFile(path); bytes.Equal(now, old) {
			return
		}
		m = newConcurrent[string, login](t)
		must(t, m.Restore(golden))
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

	value, err := source.codec.Values.Append(nil, &[]string{"a"})
	must(t, err)
	good := appendEntry(nil, keyOf(1), value)
	for what, block := range map[string][]byte{
		"a cut entry":   good[:len(good)-1],
		"a huge length": bytes.Repeat([]byte{0xff}, 11),
		"a short key":   appendEntry(nil, []byte("k"), value),
		"a bad value":   appendEntry(nil, keyOf(2), []byte{0xff}),
	} {
		must(t, savefile.WriteFile(path, m.fileHeader(), func(w *savefile.Writer) error { return errors.Join(w.Block(good), w.Block(block)) }))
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
