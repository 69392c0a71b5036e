package offcache

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/offmap"
)

var rewriteGolden = flag.Bool("rewrite-golden", false, "write the golden file, which a released format must never need")

func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "cache") }

// The bubble's clock starts at a fixed time and each entry has its own heat, so the file's
// bytes are always the same.
func TestGoldenFile(t *testing.T) {
	const golden = "testdata/logins-v2.cache"
	synctest.Test(t, func(t *testing.T) {
		c, path := openTyped[string, login](t, Options{MaxBytes: 1 << 20}), tempPath(t)
		lifetimes := []time.Duration{Forever, time.Hour, time.Second}
		for uses, ttl := range lifetimes {
			must(t, c.SetWithTTL(ttl.String(), someLogin(), ttl))
			for range uses {
				c.Get(ttl.String())
			}
		}
		if must(t, c.Save(path)); *rewriteGolden {
			must(t, c.Save(golden))
		}
		got, _ := os.ReadFile(path)
		if want, err := os.ReadFile(golden); err != nil || !bytes.Equal(got, want) {
			t.Errorf("the file has changed, or: %v", err)
		}

		time.Sleep(time.Minute)
		for _, file := range []string{"testdata/logins-v1.cache", golden} {
			restored := openTyped[string, login](t, Options{MaxBytes: 1 << 20, DefaultTTL: time.Second})
			must(t, restored.Restore(file))
			for i, want := range []time.Duration{Forever, 59 * time.Minute} {
				value, _ := restored.Get(lifetimes[i].String())
				if left, _ := restored.TTL(lifetimes[i].String()); left != want || restored.Len() != 2 || !reflect.DeepEqual(value, someLogin()) {
					t.Errorf("%s: %+v has %v left, among %d entries", file, value, left, restored.Len())
				}
			}
		}
	})
}

func TestSmallerCacheGetsTheHottest(t *testing.T) {
	skipUnderRace(t)
	eachPolicy(t, func(t *testing.T, policy Policy) {
		c, path := open(t, Options{MaxBytes: 16 << 20, Policy: policy}), tempPath(t)
		setRange(t, c, 0, 20_000, 500)
		setRange(t, c, 20_000, 20_020, 100_000)
		hitsInRange(c, 3000, 5000)
		hitsInRange(c, 20_000, 20_004)
		must(t, c.Save(path))
		for _, o := range []Options{{MaxBytes: 3 << 20}, {MaxBytes: 16 << 20, Budget: memyard.NewBudget(3 << 20)}} {
			o.Policy = policy
			small := open(t, o)
			must(t, small.Restore(path))
			if s := small.Stats(); s.Committed > 3<<20 || s.Live < 5<<19 || small.Counts().Evictions > 0 {
				t.Errorf("%+v, %+v", s, small.Counts())
			}
			setRange(t, small, 30_000, 30_500, 500) // evicts the coldest
			if hits := hitsInRange(small, 3000, 5000) + hitsInRange(small, 20_000, 20_004); hits != 2004 {
				t.Errorf("%d of 2004 hot entries are there", hits)
			}
			must(t, small.Close())
		}
	})
}

func TestRestoreAddsToWhatIsThere(t *testing.T) {
	type padded struct { // whose bytes in memory are not those of a file
		A uint8
		B int
	}
	c, path := openTyped[int, padded](t, Options{MaxBytes: 1 << 20}), tempPath(t)
	must(t, errors.Join(c.Set(1, padded{1, -1}), c.Set(2, padded{2, -2}), c.Save(path)))
	c.Clear()
	must(t, errors.Join(c.Set(2, padded{B: 20}), c.Set(3, padded{B: 30}), c.Restore(path)))
	if got := maps.Collect(c.All()); !maps.Equal(got, map[int]padded{1: {1, -1}, 2: {B: 20}, 3: {B: 30}}) {
		t.Error(got)
	}
}

func TestBadFileChangesNothing(t *testing.T) {
	c, path := open(t, Options{MaxBytes: 1 << 20}), tempPath(t)
	expect := func(want, err error) {
		t.Helper()
		if !errors.Is(err, want) || c.Len() != 0 {
			t.Fatalf("got %v with %d entries, want %v", err, c.Len(), want)
		}
	}
	expect(fs.ErrNotExist, c.Restore(path))
	setRange(t, c, 0, 4, 10)
	hitsInRange(c, 0, 2)
	must(t, c.Save(path))
	c.Clear()
	expect(memyard.ErrTypeChanged, openTyped[string, login](t, Options{MaxBytes: 1 << 20}).Restore(path))

	whole, _ := os.ReadFile(path)
	for i := 0; i < len(whole); i += 3 {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 4
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			must(t, os.WriteFile(path, damaged, 0o600))
			expect(memyard.ErrBadFile, c.Restore(path))
		}
	}
	format := bytesFormat()
	for _, block := range []string{"", "\x40", "\x00\x10\x00\x00", "\x00\x08\x01", "\x00\x00\x01", "\x00\x00\x01\x01k", "\x00\x00\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01k"} {
		must(t, savefile.WriteFile(path, fileHeader(format), func(w *savefile.Writer) error {
			return errors.Join(w.Block([]byte("\x3f\x00\x01\x01kv")), w.Block([]byte(block)), format.EndFile(w))
		}))
		expect(memyard.ErrBadFile, c.Restore(path))
	}

	must(t, os.WriteFile(path, whole, 0o600))
	must(t, c.Close())
	expect(memyard.ErrClosed, c.Save(path))
	expect(memyard.ErrClosed, c.Restore(path))
	if now, _ := os.ReadFile(path); !bytes.Equal(now, whole) {
		t.Error("a failed Save changed the file")
	}
}

// A cuttingCodec shortens a file while its values are checked.
type cuttingCodec struct {
	jsonCodec
	path string
}

func (c cuttingCodec) Decode([]byte) (any, error) { return nil, os.Truncate(c.path, 0) }

func TestAFileThatGoesAfterItsCheckIsReported(t *testing.T) {
	var reported error
	path := tempPath(t)
	c, err := NewTypedWithCodec[int, any](Options{MaxBytes: 1 << 20, Debug: memyard.Debug{Report: func(err error) { reported = err }}}, cuttingCodec{path: path})
	must(t, err)
	defer c.Close()
	if must(t, errors.Join(c.Set(1, 1), c.Save(path), c.Restore(path))); !errors.Is(reported, memyard.ErrBadFile) {
		t.Errorf("the hook got %v", reported)
	}
}

func TestSaveBesideTrafficHasEverySteadyKey(t *testing.T) {
	const steady = 2000
	c, path := open(t, Options{MaxBytes: 64 << 20}), tempPath(t)
	buffer := make([]byte, 10_000)
	rewrite := func(step int) error {
		key := keyOf(step % steady)
		return c.Set(key, stamp(buffer, key, []int{20, 500, 10_000}[step%3], byte(step)))
	}
	for step := range steady {
		must(t, rewrite(step))
	}
	var wg sync.WaitGroup
	var stop atomic.Bool
	wg.Go(func() {
		for step := steady; !stop.Load(); step++ {
			if err := errors.Join(rewrite(step), c.Set(keyOf(step), stamp(buffer, keyOf(step), 13, 0))); err != nil {
				t.Error(err)
			}
			c.Delete(keyOf(max(step-20_000, steady)))
		}
	})
	err := c.Save(path)
	stop.Store(true)
	wg.Wait()
	c.Clear()
	must(t, errors.Join(err, c.Restore(path)))
	for key, value := range c.All() {
		if !isWhole(key, value) {
			t.Fatalf("key %v has a torn or foreign value", key)
		}
	}
	if hits := hitsInRange(c, 0, steady); hits != steady {
		t.Errorf("%d of %d keys were saved", hits, steady)
	}
}

func TestSaveAndRestoreTakeLittleGoMemory(t *testing.T) {
	if !vmem.IsMapped || invariant.Enabled {
		t.Skip("the cache itself, or the checks, take Go memory")
	}
	c, path := open(t, Options{MaxBytes: 32 << 20}), tempPath(t)
	setRange(t, c, 0, 50_000, 200)
	setRange(t, c, 50_000, 50_200, 100_000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, c.Save(path))
	c.Clear()
	must(t, c.Restore(path))
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 8<<20 || c.Stats().Live < 28<<20 {
		t.Errorf("%d bytes were allocated for %+v", after.TotalAlloc-before.TotalAlloc, c.Stats())
	}
}

func TestRestoreTakesOnlyIdleMemoryFromItsBudget(t *testing.T) {
	for _, size := range []int{1000, 100_000} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			budget, path := memyard.NewBudget(16<<20), tempPath(t)
			source := open(t, Options{MaxBytes: 32 << 20})
			other, restored := open(t, Options{MaxBytes: 16 << 20, Budget: budget}), open(t, Options{MaxBytes: 16 << 20, Budget: budget})
			setRange(t, source, 0, 12<<20/size, size)
			must(t, source.Save(path))
			setRange(t, other, 0, 1500, 10_000)
			for id := range 300 {
				other.Delete(keyOf(id))
			}
			must(t, restored.Restore(path))
			if live := restored.Stats().Live; other.Len() != 1200 || live < 3<<20 {
				t.Errorf("with values of %d bytes, the other cache has %d entries and the restored one %d bytes", size, other.Len(), live)
			}
			must(t, errors.Join(source.Close(), other.Close(), restored.Close()))
		})
	}
}

func TestRestoreTakesTheRoomOfDroppedFrozenValues(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	budget, path := memyard.NewBudget(8<<20), tempPath(t)
	source, restored := open(t, Options{MaxBytes: 8 << 20}), open(t, Options{MaxBytes: 8 << 20, Budget: budget})
	setRange(t, source, 0, 4000, 1000)
	_, err := frozen.Copy(make([]byte, 6<<20), frozen.Options{Budget: budget})
	if must(t, errors.Join(err, source.Save(path), restored.Restore(path))); restored.Len() != 4000 {
		t.Errorf("%d entries were restored", restored.Len())
	}
	must(t, errors.Join(source.Close(), restored.Close()))
}

func TestAMapsRestoreThatFailsEvictsNothing(t *testing.T) {
	for _, size := range []int{8, 300, 1500, 3000, 40_000} {
		source, path := offmap.NewConcurrent[int, string](offmap.Options{}), tempPath(t)
		for key := range 2 << 20 / (size + 30) {
			must(t, source.Set(key, strings.Repeat("x", size)))
		}
		must(t, errors.Join(source.Save(path), source.Close()))
		// Each limit is tried until one is enough.
		for limit, isRestored := int64(2<<20), false; !isRestored; limit += 128 << 10 {
			budget := memyard.NewBudget(limit)
			c, err := New(Options{MaxBytes: 8 << 20, Budget: budget})
			must(t, err)
			m := offmap.NewConcurrent[int, string](offmap.Options{Budget: budget})
			setRange(t, c, 0, 1000, 1000)
			must(t, m.Set(-1, ""))
			err = m.Restore(path)
			if isRestored = err == nil; !isRestored && (!errors.Is(err, memyard.ErrOutOfMemory) || c.Len() != 1000 || m.Len() != 1) || limit > 6<<20 {
				t.Fatalf("values of %d bytes in %d gave %v, and left the cache %d entries and the map %d", size, limit, err, c.Len(), m.Len())
			}
			must(t, errors.Join(c.Close(), m.Close()))
		}
	}
}
