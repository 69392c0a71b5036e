package frozen

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/budget"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offcache"
)

type lastSeen struct{ product *product }

func (*lastSeen) Close() {}

type rememberingError struct{ product *product }

func (*rememberingError) Error() string { return "" }

func TestADroppedVersionIsFreedWhateverPointsBackAtIt(t *testing.T) {
	type hooks struct {
		Price   func() int64
		Tagged  *sync.Map `memyard:"keep"`
		Owner   *lastSeen
		Channel chan *product
		Any     any
		Err     error
		Hits    *int64 `memyard:"keep"`
		Count   *[]*int64
	}
	type version struct {
		Catalogue *catalogue
		Hooks     map[string][]*hooks // so that all that leads to them must follow
	}
	for name, link := range map[string]func(h *hooks) (pointBack func(*version)){
		"a closure": func(h *hooks) func(*version) {
			var v *version
			h.Price = func() int64 { return v.Catalogue.Products[0].Price }
			return func(frozen *version) { v = frozen }
		},
		"a kept cache": func(h *hooks) func(*version) {
			h.Tagged = new(sync.Map)
			return func(v *version) { h.Tagged.Store(1, &v.Catalogue.Products[7]) }
		},
		"an owner": func(h *hooks) func(*version) {
			h.Owner = new(lastSeen)
			return func(v *version) { h.Owner.product = &v.Catalogue.Products[7] }
		},
		"a pointer to a field": func(h *hooks) func(*version) {
			tenant := new(struct {
				current *version
				hits    int64
			})
			h.Hits = &tenant.hits
			return func(v *version) { tenant.current = v }
		},
		"a channel": func(h *hooks) func(*version) {
			h.Channel = make(chan *product, 1)
			return func(v *version) { h.Channel <- &v.Catalogue.Products[7] }
		},
		"an error": func(h *hooks) func(*version) {
			err := new(rememberingError)
			h.Err = err
			return func(v *version) { err.product = &v.Catalogue.Products[7] }
		},
		"a field of a singleton that is replaced": func(h *hooks) func(*version) {
			p := new(struct {
				current *version
				hits    int64
			})
			lastTenant, h.Any, h.Count = p, p, &[]*int64{&p.hits}
			return func(v *version) {
				if lastTenant = nil; v.Hooks["a"][0].Any == any(p) {
					p.current = v
				}
			}
		},
		"a singleton that is replaced": func(h *hooks) func(*version) {
			lastTier = &tier{}
			h.Any = lastTier
			return func(v *version) {
				if v.Hooks["a"][0].Any == any(lastTier) {
					lastTier.Perks = v.Catalogue.Products[7].Tags
				}
				lastTier = nil
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			budget := memyard.NewBudget(1 << 30)
			func() {
				h := new(hooks)
				pointBack := link(h)
				pointBack(mustCopy(t, &version{newCatalogue(100), map[string][]*hooks{"a": {h}}}, Options{Budget: budget}))
			}()
			collectUntil(t, "the version is freed", func() bool { return budget.Used() == 0 })
		})
	}
}

var (
	lastTier   *tier
	lastTenant any
)

func TestAScalarThatIsKeptInItsInterfaceDoesNotKeepTheImage(t *testing.T) {
	needImages(t)
	long := strings.Repeat("long ", 100)
	scalars := func() []any {
		return []any{strings.Clone("text"), "", json.Number("12"), 1.5 * float64(len(long)), len(long) << 10, long, long, long[:50], [3]int{1, 2, 3}}
	}
	for name, freeze := range map[string]func([]any, Options) []any{
		"Copy": func(v []any, o Options) []any { return mustCopy(t, v, o) },
		"Load": func(v []any, o Options) []any { return reloaded(t, v, o) },
	} {
		budget := memyard.NewBudget(1 << 30)
		kept := slices.Clone(freeze(append(scalars(), make([]int, 1<<17)), Options{Budget: budget})[:len(scalars())])
		collectUntil(t, name+"'s image is freed", func() bool { return budget.Used() == 0 })
		if collect(); !slices.Equal(kept, scalars()) {
			t.Errorf("%s: got %v", name, kept)
		}
	}
}

func TestPartsOfOneTextDoNotMultiplyIt(t *testing.T) {
	var numbers strings.Builder
	for i := 0; numbers.Len() < 4<<20; i++ {
		fmt.Fprint(&numbers, i, " ")
	}
	text := numbers.String()
	var ranges []any
	for start := 0; start < len(text); start += 300 << 10 {
		for end := start + 1; end < len(text); end += 300 << 10 {
			ranges = append(ranges, text[start:end])
		}
	}
	var copied, loaded Report
	if !slices.Equal(mustCopy(t, ranges, Options{Report: &copied}), ranges) || !slices.Equal(reloaded(t, ranges, Options{Report: &loaded}), ranges) {
		t.Error("the text has changed")
	}
	if most := 9 * int64(len(text)) / 2; copied.CopyBytes > most || loaded.CopyBytes > most {
		t.Errorf("%d bytes of text became %d and %d", len(text), copied.CopyBytes, loaded.CopyBytes)
	}
}

func TestDeadImagesDoNotUseUpTheQuotaInACheckingMode(t *testing.T) {
	needImages(t)
	testkit.Isolate(t, func() {
		debug.SetGCPercent(-1)
		for i := range 9000 {
			if v := mustCopy(t, []int{1}, checked); i > 8000 && !faults(func() { v[0] = 2 }) {
				t.Fatal("a store did not fault")
			}
		}
	})
}

var keptBrand = &brand{"b"}

func TestWhatCanNeverPointBackLeavesItsHolderFrozen(t *testing.T) {
	needImages(t)
	type record struct {
		At      time.Time
		Err     error
		Type    reflect.Type
		Peer    netip.Addr
		Pattern *regexp.Regexp
		Done    chan struct{}
		Tier    *tier
		Brand   *brand `memyard:"keep"`
	}
	var report Report
	mustCopy(t, []record{{
		time.Now().In(time.FixedZone("x", 1)), errors.New("e"), reflect.TypeFor[int](), netip.MustParseAddr("fe80::1%z"),
		regexp.MustCompile("a"), make(chan struct{}), silver, keptBrand,
	}}, Options{Report: &report})
	if report.OrdinaryBytes != 0 || len(report.Ordinary) != 8 {
		t.Errorf("got %v", report)
	}
}

func liveBytes() int64 {
	for range 4 { // a finalizer, a cleanup, and then what that held
		budget.CollectGarbage()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAKeptStringHoldsAtMostAMebibyteMore(t *testing.T) {
	needImages(t)
	type value struct {
		Catalogue *catalogue
		Text      string
		Cuts      []string
	}
	testkit.Isolate(t, func() {
		before := liveBytes()
		var kept []string
		keptBytes := 0
		for _, freeze := range []func(value) value{
			func(v value) value { return mustCopy(t, v, Options{}) }, func(v value) value { return reloaded(t, v, Options{}) }, Thaw[value],
		} {
			text := fmt.Sprint(rand.Perm(1_000_000))
			cuts := []string{text[3<<20:][:100], text[1<<20-50:][:5000], text[100:][:2<<20], text[len(text)-40:]}
			v := freeze(value{newCatalogue(20_000), text, cuts})
			if v.Text != text || !slices.Equal(v.Cuts, cuts) {
				t.Fatal("the strings differ")
			}
			for _, s := range append(v.Cuts, v.Catalogue.Products[777].Title) {
				kept, keptBytes = append(kept, s), keptBytes+len(s)
			}
		}
		if held := liveBytes() - before; held > int64(keptBytes+len(kept)<<20) {
			t.Errorf("%d strings of %d bytes hold %d", len(kept), keptBytes, held)
		}
		runtime.KeepAlive(kept)
	})
}

func TestTheChargeOfATinyCopyEnds(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	var neighbours []*byte // which share the runtime's blocks for tiny objects
	for range 100 {
		mustCopy(t, brand{strings.Repeat("x", 3)}, Options{Budget: budget})
		neighbours = append(neighbours, new(byte))
	}
	collectUntil(t, "the charges end", func() bool { return budget.Used() == 0 })
	runtime.KeepAlive(neighbours)
}

func TestDeadImagesGoBeforeAnythingIsEvicted(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	shared := memyard.NewBudget(16 << 20)
	cache, err := offcache.New(offcache.Options{Budget: shared, MaxBytes: 12 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer cache.Close()
	for i := range 1000 {
		if err := cache.Set(fmt.Append(nil, i), make([]byte, 8<<10)); err != nil {
			t.Fatal(err)
		}
	}
	for range 15 {
		mustCopy(t, make([]byte, 2<<20), Options{Budget: shared})
	}
	if cache.Len() != 1000 {
		t.Errorf("%d entries are left", cache.Len())
	}
}

func TestARefusalWithoutImagesForcesNoCollection(t *testing.T) {
	testkit.Isolate(t, func() {
		shared := memyard.NewBudget(4 << 20)
		heap := malloc.NewHeap(malloc.Options{Budget: shared})
		defer heap.Close()
		defer heap.Free(heap.Alloc(3 << 20))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Copy(make([]byte, 2<<20), Options{Budget: shared})
		if runtime.ReadMemStats(&after); !errors.Is(err, memyard.ErrOutOfMemory) || after.NumForcedGC != before.NumForcedGC {
			t.Errorf("got %v after %d collections", err, after.NumForcedGC-before.NumForcedGC)
		}
	})
}
