package frozen

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/memprof"
)

func collectUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	testkit.Eventually(t, what, func() bool {
		runtime.GC()
		return done()
	})
}

// staysCharged collects more often than freeing an image takes.
func staysCharged(t *testing.T, budget *memyard.Budget) {
	t.Helper()
	used := budget.Used()
	for range 4 {
		collect()
	}
	if used == 0 || budget.Used() != used {
		t.Fatalf("the charge went from %d to %d", used, budget.Used())
	}
}

func TestStoresFault(t *testing.T) {
	needMapsInImages(t)
	want := newCatalogue(vmem.PageSize() / 16) // enough for an image without a checking mode
	for name, c := range map[string]*catalogue{"copied": mustCopy(t, want, Options{}), "loaded": reloaded(t, want, Options{})} {
		p := &c.Products[77]
		for what, store := range map[string]func(){
			"a number":    func() { p.Price++ },
			"a pointer":   func() { p.Brand = new(brand) },
			"an element":  func() { p.Tags[0] = "x" },
			"a small map": func() { p.Attributes["x"] = "y" },
			"a large map": func() { delete(c.BySKU, p.SKU) },
			"the root":    func() { c.BySKU = nil },
		} {
			if !faults(store) {
				t.Errorf("%s: a store to %s did not fault", name, what)
			}
		}
		if !reflect.DeepEqual(c, want) {
			t.Errorf("%s: the value has changed", name)
		}
	}
}

func TestAStoreEndsTheProcessAtItsLine(t *testing.T) {
	needImages(t)
	if testkit.IsChild(t) {
		mustCopy(t, &brand{}, checked).Name = "stray"
		return
	}
	if out, err := testkit.RunChild(t); err == nil || !strings.Contains(out, "unexpected fault address") || !strings.Contains(out, "image_test.go") {
		t.Errorf("got %v and:\n%s", err, out)
	}
}

func TestACollectionDoesNotScanTheImage(t *testing.T) {
	if needMapsInImages(t); testing.Short() {
		t.Skip("it needs a large heap")
	}
	testkit.Isolate(t, func() {
		scanned := func() uint64 {
			runtime.GC()
			sample := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
			metrics.Read(sample)
			return sample[0].Value.Uint64()
		}
		c := newCatalogue(30_000)
		plain := scanned()
		c = mustCopy(t, c, Options{})
		if frozen := scanned(); frozen > plain/10 {
			t.Errorf("a collection scans %d bytes, and %d before", frozen, plain)
		}
		runtime.KeepAlive(c)
	})
}

func TestAnyPointerKeepsTheImageAlive(t *testing.T) {
	for _, laterGo := range []bool{false, true} {
		t.Run(fmt.Sprint("later Go ", laterGo), func(t *testing.T) {
			needImages(t)
			if laterGo {
				asOnALaterGo(t)
			}
			type value struct {
				Catalogue *catalogue
				Hook      func() string
				Text      string
			}
			budget := memyard.NewBudget(1 << 30)
			text := strings.Repeat("x", 2<<20)
			v := mustCopy(t, &value{newCatalogue(100), func() string { return text }, text}, Options{Budget: budget})
			thawed, tags := Thaw(v), v.Catalogue.Products[3].Tags[1:]
			staysCharged(t, budget)
			if tags[0] != "tag3" {
				t.Errorf("got %q", tags)
			}
			collectUntil(t, "the image is freed", func() bool { return budget.Used() == 0 })
			if !reflect.DeepEqual(thawed.Catalogue, newCatalogue(100)) || thawed.Hook() != thawed.Text {
				t.Error("the thawed copy depends on the image")
			}
		})
	}
}

func TestKeptThingsOutliveAFinalizerThatReachesTheImage(t *testing.T) {
	type holder struct{ hooks []func() string }
	var keptWasFreed atomic.Bool
	seen := make(chan bool)
	func() {
		kept := new(strings.Repeat("x", 100))
		runtime.AddCleanup(kept, func(flag *atomic.Bool) { flag.Store(true) }, &keptWasFreed)
		h := &holder{mustCopy(t, []func() string{func() string { return *kept }}, checked)}
		runtime.SetFinalizer(h, func(h *holder) {
			go func() {
				collect()
				collect()
				ok := !keptWasFreed.Load() && len(h.hooks[0]()) == 100
				seen <- ok
			}()
		})
	}()
	runtime.GC()
	if !<-seen {
		t.Error("a kept object was freed while a finalizer could reach it")
	}
	collectUntil(t, "the kept object is freed", keptWasFreed.Load)
}

//go:noinline
func copyOfLocals(t *testing.T) []func() int {
	local := 42
	hooks := [1]func() int{func() int { return local }}
	return mustCopy(t, hooks[:], checked)
}

//go:noinline
func useStack(depth int) int {
	var frame [64]int
	for i := range frame {
		frame[i] = -depth
	}
	if depth == 0 {
		return 0
	}
	return frame[depth%64] + useStack(depth-1)
}

func TestNothingKeptLiesOnAStack(t *testing.T) {
	hooks := copyOfLocals(t)
	useStack(1000)
	if collect(); hooks[0]() != 42 {
		t.Error("the kept function lay in a dead frame")
	}
}

func TestBudget(t *testing.T) {
	text := strings.Repeat("x", 3<<20)
	budget := memyard.NewBudget(4 << 20)
	o := Options{Budget: budget}
	path := mustSave(t, text)
	held := mustCopy(t, text, o)
	used := budget.Used()
	_, copyErr := Copy(text, o)
	_, loadErr := Load[string](path, o)
	if !errors.Is(copyErr, memyard.ErrOutOfMemory) || !errors.Is(loadErr, memyard.ErrOutOfMemory) || budget.Used() != used || used < 3<<20 {
		t.Errorf("got %v and %v, and %d then %d bytes used", copyErr, loadErr, used, budget.Used())
	}
	runtime.KeepAlive(held)
	for range 3 { // each reload finds its predecessor unreachable, but not yet collected
		mustCopy(t, text, o)
	}
}

func TestSmallValuesAreProtectedUpToAQuotaOfTheirOwn(t *testing.T) {
	needImages(t)
	testkit.Isolate(t, func() {
		budget := memyard.NewBudget(1 << 20)
		var all []*brand
		for i := range image.MostSmall + 10 {
			all = append(all, mustCopy(t, &brand{fmt.Sprint("brand ", i)}, Options{Budget: budget}))
		}
		if staysCharged(t, budget); image.SmallImages.Load() != image.MostSmall || budget.Used() > int64(len(all))*64 {
			t.Errorf("%d images and %d bytes", image.SmallImages.Load(), budget.Used())
		}
		var report Report
		mustCopy(t, &brand{"small"}, Options{Report: &report})
		large := mustCopy(t, make([]int, 1<<20), Options{})
		checkAll(t, map[string]bool{
			"a small value":              faults(func() { all[0].Name = "" }),
			"one beyond the quota":       !faults(func() { all[len(all)-1].Name += "" }),
			"its report":                 report.ImageBytes == 0 && strings.Contains(report.String(), image.BecauseManySmall),
			"a large one after all that": faults(func() { large[0] = 1 }),
		})
		collectUntil(t, "the charges end", func() bool { return budget.Used() == 0 })
		if _, err := Copy(&brand{}, Options{Budget: memyard.NewBudget(0)}); !errors.Is(err, memyard.ErrOutOfMemory) {
			t.Errorf("got error %v", err)
		}
	})
}

func TestImagesAreLimitedInNumber(t *testing.T) {
	needImages(t)
	image.Images.Add(image.MostImages)
	defer image.Images.Add(-image.MostImages)
	var report Report
	if v := mustCopy(t, make([]int, 1<<20), Options{Report: &report}); len(v) != 1<<20 || report.Ordinary[0].Reason != image.BecauseManyImages {
		t.Errorf("got %v", report)
	}
}

func TestProfileAndMemoryLimitSeeTheImageOnce(t *testing.T) {
	needImages(t)
	offHeap := registry.OffHeap.Load()
	text := mustCopy(t, strings.Repeat("x", 32<<20), Options{Name: "frozen text"})
	var profile strings.Builder
	if err := memprof.WriteText(&profile); err != nil {
		t.Fatal(err)
	}
	if live := memprof.Snapshot()["frozen text"].Live; live < 32<<20 || live > 34<<20 || !strings.Contains(profile.String(), t.Name()) {
		t.Errorf("%d bytes are live, and the profile is:\n%s", live, &profile)
	}
	if grown := registry.OffHeap.Load() - offHeap; grown > 0 {
		t.Errorf("%d bytes count as off-heap, although Go counts them", grown)
	}
	runtime.KeepAlive(text)
	collectUntil(t, "it leaves the figures", func() bool { return memprof.Snapshot()["frozen text"].Live == 0 })
}

func TestWhenTheOSRefusesProtection(t *testing.T) {
	needImages(t)
	testkit.Isolate(t, func() {
		var refusals atomic.Int32
		image.MakeReadOnly = func([]byte) error { return os.ErrPermission }
		image.MakeWritable = func(pages []byte) error {
			if refusals.Add(1) <= 4 {
				return os.ErrPermission
			}
			return vmem.MakeWritable(pages)
		}
		var report Report
		o := Options{Report: &report, Debug: checked.Debug}
		for _, c := range []*catalogue{mustCopy(t, newCatalogue(50), o), reloaded(t, newCatalogue(50), o)} {
			collectUntil(t, "the abandoned images are freed", func() bool { return image.Images.Load()+image.SmallImages.Load() == 0 })
			if !reflect.DeepEqual(c, newCatalogue(50)) || report.ImageBytes != 0 || !strings.Contains(report.String(), image.BecauseUnprotected) {
				t.Errorf("got %v", report)
			}
		}
		if refusals.Load() <= 4 {
			t.Error("an image was freed while it could be read-only")
		}
	})
}

func TestSwappingUnderReaders(t *testing.T) {
	var current atomic.Pointer[catalogue]
	var stop atomic.Bool
	var readers sync.WaitGroup
	current.Store(mustCopy(t, newCatalogue(130), checked))
	for range 3 {
		readers.Go(func() {
			for !stop.Load() {
				p := current.Load().BySKU["SKU-00000123"]
				time.Sleep(100 * time.Microsecond) // so that a swap and a collection come between
				if p.Brand.Name != "brand 3" || len(maps.Clone(p.Attributes)) != 2 {
					t.Errorf("got %+v", p)
					return
				}
			}
		})
	}
	for range sized(15, 5) {
		current.Store(mustCopy(t, newCatalogue(130), checked))
		runtime.GC()
	}
	stop.Store(true)
	readers.Wait()
}

type tally struct {
	mu    sync.RWMutex
	hits  atomic.Int64
	Count int
	Brand *brand
	Cache []string `memyard:"drop"`
}

func TestLocksWork(t *testing.T) {
	build := func() []*tally {
		tallies := []*tally{{Brand: &brand{"b"}}, {Count: 5}}
		tallies[0].hits.Store(10)
		tallies[0].mu.RLock() // as a careful caller would
		return tallies
	}
	everyWay(t, Options{}, build, func(t *testing.T, tallies []*tally) {
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				for range 100 {
					tallies[0].mu.Lock()
					tallies[0].Count++
					tallies[0].mu.Unlock()
					tallies[0].hits.Add(1)
				}
			})
		}
		if writers.Wait(); tallies[0].Count != 400 || tallies[0].hits.Load() != 410 || tallies[1].Count != 5 {
			t.Errorf("got %d and %d", tallies[0].Count, tallies[0].hits.Load())
		}
	})
}

type visits struct {
	Hits  atomic.Int64
	Brand *brand
	Cache []string `memyard:"drop"`
}

func TestACounterLeavesOnlyItsOwnAllocationWritable(t *testing.T) {
	needImages(t)
	var report Report
	v := mustCopy(t, []*visits{{Brand: &brand{"b"}}}, Options{Writable: true, Report: &report})
	if v[0].Hits.Add(1); !faults(func() { v[0] = nil }) || !faults(func() { v[0].Brand.Name = "" }) || report.OrdinaryBytes != 0 || report.WritableBytes == 0 {
		t.Errorf("got %v", report)
	}
	if _, err := Load[[]*visits](mustSave(t, v), Options{}); !errors.Is(err, memyard.ErrInvalidArgument) {
		t.Errorf("Load without Writable gave %v", err)
	}
}

func TestStoredPointersAreReported(t *testing.T) {
	needImages(t)
	reports := make(chan error, 10)
	o := Options{Name: "tallies", Writable: true, Debug: memyard.Debug{GuardEvery: 1, Report: func(err error) { reports <- err }}}
	tallies := mustCopy(t, []*visits{{Brand: &brand{"a"}}, {Brand: &brand{"b"}}}, o)
	tallies[0].Brand, tallies[1].Brand = tallies[1].Brand, nil // these hide nothing
	tallies[1].Cache = make([]string, 1)
	collectUntil(t, "the store is reported", func() bool { return len(reports) > 0 })
	if err := <-reports; !errors.Is(err, memyard.ErrCorruption) || !strings.Contains(err.Error(), `[0].Cache of frozen "tallies"`) {
		t.Errorf("got %v", err)
	}
	if collect(); len(reports) > 0 {
		t.Errorf("also got %v", <-reports)
	}
	runtime.KeepAlive(tallies)
}
