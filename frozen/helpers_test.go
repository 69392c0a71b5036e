package frozen

import (
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/frozen/internal/walk"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

// checked gives even the smallest value an image.
var checked = Options{Debug: memyard.Debug{GuardEvery: 1}}

func needImages(t testing.TB) {
	if !vmem.CanMakeReadOnly {
		t.Skip("this OS has no images")
	}
}

func needMapsInImages(t testing.TB) {
	if needImages(t); !layout.KnowsMaps() {
		t.Skip("maps are ordinary in this build")
	}
}

// asOnALaterGo has the test run as if the layout of maps were not known.
func asOnALaterGo(t testing.TB) {
	before := layout.KnowsMaps
	layout.KnowsMaps = func() bool { return false }
	t.Cleanup(func() { layout.KnowsMaps = before })
}

// asIfLarge has small maps and tables take the paths of very large ones.
func asIfLarge(t testing.TB) {
	largeMap, largeTable := walk.LargeMap, image.LargeTable
	walk.LargeMap, image.LargeTable = 1, 0
	t.Cleanup(func() { walk.LargeMap, image.LargeTable = largeMap, largeTable })
}

// sized returns full, or short under -short.
func sized[T any](full, short T) T {
	if testing.Short() {
		return short
	}
	return full
}

func mustCopy[T any](t testing.TB, v T, o Options) T {
	t.Helper()
	copied, err := Copy(v, o)
	if err != nil {
		t.Fatal(err)
	}
	return copied
}

func mustSave[T any](t testing.TB, v T, rules ...Rule) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "value")
	if err := SaveWith(path, v, rules...); err != nil {
		t.Fatal(err)
	}
	return path
}

func reloaded[T any](t testing.TB, v T, o Options) T {
	t.Helper()
	loaded, err := Load[T](mustSave(t, v, o.Rules...), o)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// inMemory calls check with each kind of copy of what build returns, once the
// original has been collected.
func inMemory[T any](t *testing.T, o Options, build func() T, check func(t *testing.T, v T)) {
	watched := o
	watched.Debug.GuardEvery = 1
	for name, copyOf := range map[string]func(*testing.T, T) T{
		"image":    func(t *testing.T, v T) T { return mustCopy(t, v, watched) },
		"default":  func(t *testing.T, v T) T { return mustCopy(t, v, o) },
		"later Go": func(t *testing.T, v T) T { asOnALaterGo(t); return mustCopy(t, v, watched) },
		"large":    func(t *testing.T, v T) T { asIfLarge(t); return mustCopy(t, v, watched) },
		"thawed":   func(t *testing.T, v T) T { return ThawWith(mustCopy(t, v, watched), o.Rules...) },
		"twice":    func(t *testing.T, v T) T { return mustCopy(t, mustCopy(t, v, watched), watched) },
	} {
		t.Run(name, func(t *testing.T) {
			v := copyOf(t, build())
			collect()
			check(t, v)
		})
	}
}

// everyWay is inMemory, and also takes the value through a file.
func everyWay[T any](t *testing.T, o Options, build func() T, check func(t *testing.T, v T)) {
	inMemory(t, o, build, check)
	watched := o
	watched.Debug.GuardEvery = 1
	for name, copyOf := range map[string]func(*testing.T, T) T{
		"loaded":             func(t *testing.T, v T) T { return reloaded(t, v, watched) },
		"loaded by default":  func(t *testing.T, v T) T { return reloaded(t, mustCopy(t, v, watched), o) },
		"loaded as large":    func(t *testing.T, v T) T { asIfLarge(t); return reloaded(t, v, watched) },
		"loaded on later Go": func(t *testing.T, v T) T { asOnALaterGo(t); return reloaded(t, v, watched) },
	} {
		t.Run(name, func(t *testing.T) {
			v := copyOf(t, build())
			collect()
			check(t, v)
		})
	}
}

// equal compares both ways, because DeepEqual looks up keys only in its second argument.
func equal(a, b any) bool { return reflect.DeepEqual(a, b) && reflect.DeepEqual(b, a) }

// staysEqual checks every kind of copy against a fresh value.
func staysEqual[T any](t *testing.T, build func() T) {
	everyWay(t, Options{}, build, func(t *testing.T, v T) {
		if !equal(v, build()) {
			t.Errorf("the copy differs: %.2000s", fmt.Sprintf("%+v", v))
		}
	})
}

// underAHostileCollector runs body in a process whose collector runs all the time, checks its
// own marks and overwrites what it frees.
func underAHostileCollector(t *testing.T, body func()) {
	if testkit.IsChild(t) {
		body()
	} else if out, err := testkit.RunChild(t, "GOGC=1", "GODEBUG=gccheckmark=1,clobberfree=1,invalidptr=1"); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

var litter [][]byte

// collect frees what is unreachable, and writes over small objects that were.
func collect() {
	runtime.GC()
	runtime.GC()
	for size := 8; size <= 256; size += 8 {
		for range 8 {
			b := make([]byte, size)
			for i := range b {
				b[i] = 0xdb
			}
			litter = append(litter, b)
		}
	}
	litter = nil
}

// faults reports whether store ran into read-only memory.
func faults(store func()) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _, faulted = recover().(interface{ Addr() uintptr }) }()
	store()
	return false
}

type product struct {
	SKU, Title string
	Price      int64
	Tags       []string
	Attributes map[string]string
	Brand      *brand
	Added      time.Time
}

type brand struct{ Name string }

type catalogue struct {
	Products []product
	BySKU    map[string]*product
}

func newCatalogue(n int) *catalogue {
	c := &catalogue{Products: make([]product, n), BySKU: map[string]*product{}}
	brands := make([]brand, 10)
	for i := range c.Products {
		brands[i%10].Name = fmt.Sprint("brand ", i%10)
		c.Products[i] = product{
			SKU: fmt.Sprintf("SKU-%08d", i), Title: fmt.Sprintf("A product with a long title, number %d", i), Price: int64(i),
			Tags:       []string{fmt.Sprint("tag", i%7), fmt.Sprint("tag", i%11)},
			Attributes: map[string]string{"size": fmt.Sprint(i % 50), fmt.Sprint("key", i%3): "value"},
			Brand:      &brands[i%10], Added: time.Unix(int64(i), 0).UTC(),
		}
		c.BySKU[c.Products[i].SKU] = &c.Products[i]
	}
	return c
}
