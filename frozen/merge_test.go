package frozen

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/typenames"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/internal/testkit/randtype"
)

func sameMap[M ~map[K]V, K comparable, V any](a, b M) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}

// copiedAndLoaded calls check with both ways to a frozen value.
func copiedAndLoaded[T any](t *testing.T, o Options, v T, check func(t *testing.T, v T)) {
	needMapsInImages(t)
	t.Run("copied", func(t *testing.T) { check(t, mustCopy(t, v, o)) })
	t.Run("loaded", func(t *testing.T) { check(t, reloaded(t, v, o)) })
}

type parts struct {
	Short, Long string
	Numbers     []int
	Floats      []float64
	Small       map[string]int
	Large       map[int]string
	ByAny       map[any]bool
	Wide        map[int][40]int
	Box         any
	Brands      []brand
	Brand       *brand
}

func newParts(random *rand.Rand, zero float64) parts {
	p := parts{
		strings.Repeat("s", 3), strings.Repeat("long", 300_000), make([]int, 20_000), []float64{zero},
		map[string]int{}, map[int]string{}, map[any]bool{}, map[int][40]int{1: {2}}, wide{next: []any{1.5}}, []brand{{"b"}}, &brand{"b"},
	}
	for _, i := range random.Perm(100) { // the order of insertion must not matter
		p.Small[fmt.Sprint(i%5)], p.Large[i], p.ByAny[fmt.Sprint(i)] = 1, fmt.Sprint(i), true
	}
	return p
}

func TestWhatIsStoredOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, mergesPointers := range []bool{false, true} {
		v := [2]parts{newParts(random, 0), newParts(random, math.Copysign(0, -1))}
		copiedAndLoaded(t, Options{MergePointers: mergesPointers}, v, func(t *testing.T, got [2]parts) {
			a, b := got[0], got[1]
			checkAll(t, map[string]bool{
				"the value":         equal(got, v),
				"a string":          unsafe.StringData(a.Short) == unsafe.StringData(b.Short) && unsafe.StringData(a.Long) == unsafe.StringData(b.Long),
				"a slice":           &a.Numbers[0] == &b.Numbers[0],
				"a map":             sameMap(a.Small, b.Small) && sameMap(a.Large, b.Large) && sameMap(a.ByAny, b.ByAny) && sameMap(a.Wide, b.Wide),
				"a box":             boxOf(&a.Box) == boxOf(&b.Box),
				"0 beside -0":       math.Signbit(b.Floats[0]) && !math.Signbit(a.Floats[0]),
				"a slice of struct": (&a.Brands[0] == &b.Brands[0]) == mergesPointers,
				"a pointer":         (a.Brand == b.Brand) == mergesPointers,
			})
		})
	}
}

func TestEqualBitsOfOtherTypesStayApart(t *testing.T) {
	type value struct {
		Signed   []int64
		Unsigned []uint64
	}
	copiedAndLoaded(t, Options{}, value{[]int64{1}, []uint64{1}}, func(t *testing.T, v value) {
		if unsafe.Pointer(&v.Signed[0]) == unsafe.Pointer(&v.Unsigned[0]) {
			t.Error("they were merged")
		}
	})
}

func TestWhatMergePointersLeavesAlone(t *testing.T) {
	type tree struct {
		Parent *tree
		Kids   []*tree
	}
	type value struct {
		Root     *tree
		Leaves   [2]*tree
		Counters [2]*atomic.Int64
		Keys     map[*brand]int
		InKeys   map[any]int
	}
	root := &tree{}
	root.Kids = []*tree{{Parent: root}, {Parent: root}}
	v := value{
		root, [2]*tree{{Parent: root}, {Parent: root}}, [2]*atomic.Int64{{}, {}},
		map[*brand]int{{}: 1, {}: 1}, map[any]int{wide{next: &square{}}: 1, wide{next: &square{}}: 1},
	}
	copiedAndLoaded(t, Options{MergePointers: true}, v, func(t *testing.T, v value) {
		checkAll(t, map[string]bool{
			"a cycle":                    v.Root.Kids[0] != v.Root.Kids[1] && v.Root.Kids[1].Parent == v.Root,
			"what only leads to a cycle": v.Leaves[0] == v.Leaves[1],
			"a counter":                  v.Counters[0] != v.Counters[1],
			"a key":                      len(v.Keys) == 2 && len(v.InKeys) == 2,
		})
	})
}

func TestWhatStaysOrdinaryIsNeverMerged(t *testing.T) {
	type cache struct {
		Entries map[string]int
		Order   []string
	}
	newCache := func() *cache { return &cache{map[string]int{"a": 1}, []string{"a"}} }
	o := Options{MergePointers: true, Rules: []Rule{Mutable(TypeName[cache]())}}
	everyWay(t, o, func() [2]*cache { return [2]*cache{newCache(), newCache()} }, func(t *testing.T, v [2]*cache) {
		if v[0].Entries["b"], v[0].Order[0] = 2, "b"; !equal(v[1], newCache()) {
			t.Errorf("the other became %v", v[1])
		}
	})
}

// A twin walks a thawed copy and a fresh original in step.
type twin struct {
	t       *testing.T
	pairs   map[[2]uintptr]uintptr // by side and address, the other side's
	visited map[visit]bool
	changes []func() // each changes one part of both in the same way
}

type visit struct {
	at    uintptr
	typ   reflect.Type
	count int
}

// isNew fails the test unless the two addresses always come together.
func (w *twin) isNew(a, b reflect.Value, count int) bool {
	x, y := a.Pointer(), b.Pointer()
	if w.pairs[[2]uintptr{0, x}] == 0 && w.pairs[[2]uintptr{1, y}] == 0 {
		w.pairs[[2]uintptr{0, x}], w.pairs[[2]uintptr{1, y}] = y, x
	}
	if w.pairs[[2]uintptr{0, x}] != y || w.pairs[[2]uintptr{1, y}] != x {
		w.t.Fatalf("a %v is shared in one and not in the other", a.Type())
	}
	defer func() { w.visited[visit{y, b.Type(), count}] = true }()
	return !w.visited[visit{y, b.Type(), count}]
}

// settable returns a view of v without the limits on unexported fields.
func settable(v reflect.Value) reflect.Value {
	if !v.CanAddr() {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		return copied
	}
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

func (w *twin) walk(a, b reflect.Value) {
	if path := a.Type().PkgPath(); a.Type().Size() == 0 || path != "" && !strings.Contains(path, "memyard") {
		return
	}
	if a, b = settable(a), settable(b); a.Kind() != reflect.Struct && a.Kind() != reflect.Array {
		w.changes = append(w.changes, func() { a.SetZero(); b.SetZero() })
	}
	switch a.Kind() {
	case reflect.Struct:
		for i := range a.NumField() {
			w.walk(a.Field(i), b.Field(i))
		}
	case reflect.Array, reflect.Slice:
		if a.Len() > 0 && a.Type().Elem().Size() > 0 && (a.Kind() == reflect.Array || w.isNew(a, b, a.Len())) {
			for i := range a.Len() {
				w.walk(a.Index(i), b.Index(i))
			}
		}
	case reflect.Interface:
		if !a.IsNil() {
			w.walk(a.Elem(), b.Elem())
		}
	case reflect.Pointer:
		if !a.IsNil() && a.Type().Elem().Size() > 0 && w.isNew(a, b, 1) {
			w.walk(a.Elem(), b.Elem())
		}
	case reflect.Map:
		if !a.IsNil() && w.isNew(a, b, 1) {
			w.changes = append(w.changes, func() { a.Clear(); b.Clear() })
			for key, elem := range b.Seq2() {
				w.walk(a.MapIndex(key), elem)
			}
		}
	}
}

// repetitive returns values of random types and a graph, in which many parts are equal and some are shared.
func repetitive(seed uint64) (all []any) {
	random := rand.New(rand.NewPCG(seed, 4))
	typ := randtype.Type(random, 3)
	if err := typenames.Register(typ, fmt.Sprint("repetitive ", seed)); err != nil {
		panic(err)
	}
	var tree func(depth int) any
	tree = func(depth int) (v any) {
		switch kind := random.IntN(7); {
		case kind == 0 && len(all) > 0:
			return all[random.IntN(len(all))]
		case kind == 1:
			v = randtype.Value(rand.New(rand.NewPCG(seed, random.Uint64N(2))), typ).Interface()
		case depth == 0:
			return []any{"x", 1.5, nil}[random.IntN(3)]
		case kind == 2:
			v = wide{next: tree(depth - 1)}
		case kind == 3:
			v = new(tree(depth - 1))
		case kind == 4:
			v = []any{tree(depth - 1), tree(0)}[:1+random.IntN(2)]
		default:
			m := map[string]any{"a": tree(depth - 1)}
			if v = m; random.IntN(20) == 0 {
				m["self"] = []any{m}
			}
		}
		if random.IntN(4) == 0 {
			all = append(all, v)
		}
		return v
	}
	for range 60 {
		v := tree(random.IntN(4))
		all = append(all, v)
	}
	return all
}

func checkThawedSharing(t *testing.T, seeds uint64) {
	for seed := range seeds {
		o := Options{MergePointers: seed%2 == 1, Rules: []Rule{Plain("uint8")}}
		other := Options{MergePointers: seed%4 < 2, Rules: o.Rules}
		frozen := mustCopy(t, repetitive(seed), o)
		for way, v := range [][]any{frozen, mustCopy(t, frozen, other), reloaded(t, frozen, other), reloaded(t, repetitive(seed), o)} {
			random := rand.New(rand.NewPCG(seed, uint64(way)))
			for _, part := range [][2]int{{0, len(v)}, {random.IntN(len(v)), len(v)}} {
				got, want := ThawWith(v[part[0]:part[1]], o.Rules...), repetitive(seed)[part[0]:part[1]]
				w := twin{t: t, pairs: map[[2]uintptr]uintptr{}, visited: map[visit]bool{}}
				if !equal(got, want) {
					t.Fatalf("seed %d, way %d: the thawed copy differs", seed, way)
				}
				w.walk(reflect.ValueOf(got), reflect.ValueOf(want))
				for range 5 {
					if w.changes[random.IntN(len(w.changes))](); !equal(got, want) {
						t.Fatalf("seed %d, way %d: a change had another effect on the thawed copy", seed, way)
					}
				}
			}
		}
	}
}

func TestThawGivesBackTheSharingOfTheOriginal(t *testing.T) {
	checkThawedSharing(t, sized[uint64](80, 12))
	asIfLarge(t)
	checkThawedSharing(t, sized[uint64](40, 8))
}

// stored returns v as a container would give it back.
func stored[T any](t *testing.T, v T) T {
	t.Helper()
	c, err := codec.NewValues[T](nil)
	if err != nil {
		t.Fatal(err)
	}
	c.NeverSaved()
	encoding, err := c.Append(nil, &v, math.MaxInt)
	if err == nil {
		v, err = c.Decode(encoding)
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestAContainerGivesBackTheSharingOfTheOriginal(t *testing.T) {
	for seed := range sized[uint64](80, 12) {
		o := Options{MergePointers: seed%2 == 1, Rules: []Rule{Plain("uint8")}}
		for way, v := range [][]any{mustCopy(t, repetitive(seed), o), reloaded(t, repetitive(seed), o)} {
			for _, from := range []int{0, len(v) / 2} {
				got, want := stored(t, v[from:]), stored(t, repetitive(seed)[from:])
				if !equal(got, want) {
					t.Fatalf("seed %d, way %d: the stored value differs", seed, way)
				}
				w := twin{t: t, pairs: map[[2]uintptr]uintptr{}, visited: map[visit]bool{}}
				w.walk(reflect.ValueOf(got), reflect.ValueOf(want))
			}
		}
	}
}

func TestAContainerKeepsAMergedNodeThatIsAKey(t *testing.T) {
	type value struct {
		Before *brand
		Counts map[any]int
		After  *brand
		Others []*brand
	}
	copiedAndLoaded(t, Options{MergePointers: true}, []*brand{{"a"}, {"a"}, {"b"}, {"b"}}, func(t *testing.T, brands []*brand) {
		got := stored(t, value{brands[0], map[any]int{brands[0]: 1, wide{next: brands[0]}: 2}, brands[0], brands[2:]})
		checkAll(t, map[string]bool{
			"the merging": brands[0] == brands[1] && brands[2] == brands[3],
			"a key":       got.Counts[got.Before] == 1 && got.Counts[wide{next: got.After}] == 2,
			"the others":  got.Others[0] != got.Others[1],
		})
	})
}

func TestAContainerSplitsWhatAKeyOnlyLeadsTo(t *testing.T) {
	type item struct{ Sizes []int }
	copiedAndLoaded(t, Options{}, map[*item]int{{[]int{1}}: 0, {[]int{1}}: 1}, func(t *testing.T, cart map[*item]int) {
		items := slices.Collect(maps.Keys(stored(t, cart)))
		if items[0].Sizes[0] = 2; items[1].Sizes[0] != 1 {
			t.Error("a change of one item shows in the other")
		}
	})
}

func TestMergingUnderAHostileCollector(t *testing.T) {
	underAHostileCollector(t, func() {
		checkThawedSharing(t, 4)
		checkPackedMaps(t, 200)
		asIfLarge(t)
		checkThawedSharing(t, 2)
	})
}

// checkPackedMaps writes to clones, whose unused slots hold whatever followed the map in the image.
func checkPackedMaps(t *testing.T, count int) {
	build := func() (all []map[string]any) {
		for i := range count {
			m := map[string]any{}
			for j := range i % 10 {
				m[fmt.Sprint("key", j, strings.Repeat("-", i%3*40))] = []any{float64(i), fmt.Sprint(i), map[string]any{"n": float64(i)}, nil}[(i+j)%4]
			}
			all = append(all, m)
		}
		return all
	}
	frozen, want := mustCopy(t, build(), Options{}), build()
	gotText, _ := json.Marshal(frozen)
	wantText, _ := json.Marshal(want)
	if !equal(frozen, want) || !slices.Equal(gotText, wantText) {
		t.Fatal("the maps differ")
	}
	var clones []map[string]any
	for _, m := range frozen {
		clones = append(clones, maps.Clone(maps.Clone(m)))
	}
	collect() // only the clones have the image now
	for i, clone := range clones {
		for j := range i % 13 {
			key := fmt.Sprint("new", j)
			if clone[key] != nil {
				t.Fatal("an unused slot was found")
			}
			clone[key], want[i][key] = fmt.Sprint(j), fmt.Sprint(j)
			delete(clone, fmt.Sprint("key", j/2))
			delete(want[i], fmt.Sprint("key", j/2))
		}
	}
	if collect(); !equal(clones, want) {
		t.Error("the clones differ")
	}
}

func TestPackedMaps(t *testing.T) {
	checkPackedMaps(t, sized(5000, 500))
	if needMapsInImages(t); xunsafe.WordSize < 8 || strings.Contains(runtime.Version(), "mapsplitgroup") {
		t.Skip("maps are not packed here")
	}
	all := make([]map[string]any, 10_000)
	for i := range all {
		all[i] = map[string]any{"n": float64(i)}
	}
	var report Report
	if mustCopy(t, all, Options{Report: &report}); report.CopyBytes > int64(len(all))*(8+56+32+8)+200_000 {
		t.Errorf("got %v", report)
	}
}

// A compound assignment reads an unused slot of a clone, so these maps must have real ones.
func TestClonesOfMapsWithCompoundAssignments(t *testing.T) {
	type value struct {
		Counts []map[string]int
		Texts  []map[string]string
	}
	v := mustCopy(t, value{[]map[string]int{{"a": 1}, {"b": 2}}, []map[string]string{{"a": "x"}, {"b": "y"}}}, Options{})
	counts, texts := maps.Clone(v.Counts[0]), maps.Clone(v.Texts[0])
	for i := range 7 {
		key := fmt.Sprint(i)
		counts[key]++
		if texts[key] += "z"; counts[key] != 1 || texts[key] != "z" {
			t.Fatalf("got %v and %v", counts, texts)
		}
	}
}

func TestALoadedValueIsAsSmallAsTheCopiedOne(t *testing.T) {
	needImages(t)
	for _, mergesPointers := range []bool{false, true} {
		var copied, loaded Report
		c := mustCopy(t, newCatalogue(sized(20_000, 2000)), Options{Report: &copied, MergePointers: mergesPointers})
		reloaded(t, c, Options{Report: &loaded, MergePointers: mergesPointers})
		if loaded.CopyBytes > copied.CopyBytes*101/100 || layout.KnowsMaps() && copied.CopyBytes > copied.OriginalBytes/2 {
			t.Errorf("copied: %v\nloaded: %v", copied, loaded)
		}
	}
}

func TestALargeValueMergesAsWellAsASmallOne(t *testing.T) {
	needImages(t)
	type record struct {
		Unique []int64
		Labels []string
		Groups [][]string
	}
	build := func() (records []*record, inOneSlice []record) {
		for i := range 2000 {
			labels := []string{fmt.Sprint("label ", i%5), fmt.Sprint("label ", i%3)}
			inOneSlice = append(inOneSlice, record{[]int64{int64(i)}, labels, [][]string{slices.Clone(labels), {"one"}}})
			records = append(records, new(Thaw(inOneSlice[i])))
		}
		return records, inOneSlice
	}
	sizes := func() (bytes []int64) {
		records, inOneSlice := build()
		for _, v := range []any{records, inOneSlice} {
			var report Report
			mustCopy(t, v, Options{Report: &report})
			bytes = append(bytes, report.CopyBytes)
		}
		return bytes
	}
	small := sizes()
	if asIfLarge(t); !slices.Equal(sizes(), small) {
		t.Errorf("the copies take %v bytes, and %v when nothing is queued", sizes(), small)
	}
}

func TestAMergedMapThatLeadsToItself(t *testing.T) {
	type hub struct{ Spokes map[int]*hub }
	asIfLarge(t)
	staysEqual(t, func() map[int]*hub {
		h := new(hub)
		h.Spokes = map[int]*hub{1: h, 2: h, 3: h}
		return maps.Clone(h.Spokes)
	})
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestScratchIsSmall(t *testing.T) {
	if needMapsInImages(t); !vmem.IsMapped {
		t.Skip("scratch lies in Go's heap")
	}
	testkit.Isolate(t, func() {
		boxes, byAny := make([]any, 20_000), make([]map[any]int, 20_000)
		var windows [][]any
		for i := range boxes {
			boxes[i], byAny[i] = i+1000, map[any]int{i + 1000: 1}
			windows = append(windows, boxes[max(i-30, 0):i+1])
		}
		for _, v := range []any{windows, byAny} {
			var report Report
			if got := allocatedBy(func() { mustCopy(t, v, Options{Report: &report}) }); got > uint64(report.CopyBytes)*3/2+1<<20 {
				t.Errorf("a %T of %d bytes allocated %d", v, report.CopyBytes, got)
			}
		}
		small := mustCopy(t, &brand{"a name of some thirty bytes"}, Options{})
		Thaw(small)
		if got := allocatedBy(func() {
			for range 1000 {
				Thaw(small)
			}
		}); got > 1000*200 {
			t.Errorf("a small Thaw allocates %d bytes", got/1000)
		}
	})
}
