package intern

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/internal/testkit/randtype"
)

type (
	limits struct{ CPU, Memory int }
	task   struct {
		Image  string
		Args   []string
		Limits *limits
	}
	job struct {
		Name    string
		Labels  map[string]string
		Tasks   []task
		Extra   any
		Note    string
		Blob    []byte
		Started time.Time
		Peer    netip.Addr
	}
)

// newJob allocates every part anew, as a decoder does. Jobs differ only in their names.
func newJob(i int) *job {
	own := strings.Clone
	newTask := func(image string) task {
		return task{own(image), append(make([]string, 0, 8), own("-v"), own("--port")), &limits{1, 512}}
	}
	j := &job{
		Name: fmt.Sprint("job-", i), Labels: map[string]string{}, Tasks: []task{newTask("web"), newTask("proxy")},
		Note: strings.Repeat(own("note "), 40), Blob: make([]byte, 300), Started: time.Unix(1e9, 0), Peer: netip.MustParseAddr("10.0.0.1"),
	}
	for label := range 20 {
		j.Labels[fmt.Sprint("label-", label)] = own("value")
	}
	if err := json.Unmarshal([]byte(`{"a": [1.5, true, null, "x", {}], "b": {"c": []}}`), &j.Extra); err != nil {
		panic(err)
	}
	return j
}

func address(reference any) unsafe.Pointer { return reflect.ValueOf(reference).UnsafePointer() }

func checkAll(t *testing.T, claims map[string]bool) {
	t.Helper()
	for name, holds := range claims {
		if !holds {
			t.Errorf("wrong: %s", name)
		}
	}
}

// withEitherKindOfMap runs a test again as if the layout of maps were not known.
func withEitherKindOfMap(t *testing.T, test func(t *testing.T)) {
	t.Run("as built", test)
	before := layout.KnowsMaps
	layout.KnowsMaps = func() bool { return false }
	defer func() { layout.KnowsMaps = before }()
	t.Run("on a later Go", test)
}

func TestEqualPartsAreShared(t *testing.T) {
	withEitherKindOfMap(t, func(t *testing.T) {
		table := NewTable(Options{})
		first, _ := table.Transform(newJob(1))
		a, b := first.(*job), Value(table, newJob(2))
		checkAll(t, map[string]bool{
			"equal":          reflect.DeepEqual(a, newJob(1)) && reflect.DeepEqual(b, newJob(2)),
			"maps":           address(a.Labels) == address(b.Labels),
			"structs":        &a.Tasks[0] == &b.Tasks[0] && a.Tasks[0].Limits == a.Tasks[1].Limits,
			"interfaces":     address(a.Extra) == address(b.Extra),
			"long strings":   address(a.Note) == address(b.Note),
			"bytes":          &a.Blob[0] == &b.Blob[0],
			"capped":         cap(a.Tasks[0].Args) == 2 && cap(b.Tasks) == 2,
			"whole values":   Value(table, newJob(2)) == b,
			"short strings":  address(Value(table, strings.Clone("web"))) == address(a.Tasks[0].Image),
			"nil":            Value[any](table, nil) == nil && Value[*job](table, nil) == nil && Value(table, struct{}{}) == struct{}{},
			"saving counted": table.Stats().SavedBytes > 2*(200+300) && table.Stats().Values >= 2,
		})
	})
}

func TestOnlyTheSameTypeAndBitsAreEqual(t *testing.T) {
	type value struct {
		Zero, Minus []float64
		Nil, Empty  []int
		Signed      any
		Unsigned    any
		Text        string
		Bytes       []byte
		NaNs        map[float64]int
	}
	table, nan, n := NewTable(Options{}), math.NaN(), 1000
	build := func(second int) value {
		return value{
			[]float64{0}, []float64{math.Copysign(0, -1)}, nil, make([]int, 0, 4), n, uint(n), "same", []byte("same"),
			map[float64]int{nan: 1, -nan: 1, math.NaN(): second},
		}
	}
	v, other := Value(table, build(1)), Value(table, build(2))
	checkAll(t, map[string]bool{
		"zeros":   !math.Signbit(v.Zero[0]) && math.Signbit(v.Minus[0]),
		"empties": v.Nil == nil && v.Empty != nil && cap(v.Empty) == 0,
		"types":   v.Signed == n && v.Unsigned == uint(n),
		"text":    address(v.Text) != address(v.Bytes),
		"NaNs":    len(v.NaNs) == 3 && address(v.NaNs) != address(other.NaNs),
	})
}

// A frozen argument faults at any store.
func TestTheArgumentIsNotWrittenTo(t *testing.T) {
	table := NewTable(Options{})
	Value(table, newJob(0))
	j, err := frozen.Copy(newJob(1), frozen.Options{})
	if err != nil || !reflect.DeepEqual(Value(table, j), newJob(1)) {
		t.Error("the result differs", err)
	}
}

func TestASecondCallAllocatesNothing(t *testing.T) {
	table := NewTable(Options{})
	var jobs []any
	for i := range 1500 { // so many that the table forgets their names
		pointer, _ := table.Transform(newJob(i))
		boxed, _ := table.Transform([2]*job{newJob(-i)})
		jobs = append(jobs, pointer, boxed)
	}
	allocations := testing.AllocsPerRun(1, func() {
		for _, j := range jobs {
			if again, _ := table.Transform(j); again != j {
				t.Fatal("a result was copied")
			}
		}
	})
	// The race detector empties pools at random, -asan moves variables to the heap, and reflection allocates to read a map.
	if allocations > 20 && !xunsafe.Sanitized && layout.KnowsMaps() {
		t.Errorf("%d calls allocated %v times", len(jobs), allocations)
	}
}

func TestAPointerIsKnownAsAResultByItsOwnTableOnly(t *testing.T) {
	if xunsafe.BytesBefore(unsafe.Pointer(&xunsafe.Escaped([4]int{})[1])) == 0 {
		t.Skip("this build cannot read stamps")
	}
	table, other := NewTable(Options{}), NewTable(Options{})
	j, large := Value(table, newJob(0)), Value(table, &[100]string{"after the runtime's header"})
	for range 4 { // which empties it
		table.age()
	}
	later, theirs, copied := Value(table, newJob(1)), Value(other, newJob(1)), *j
	checkAll(t, map[string]bool{
		"its own table": Value(table, j) == j && Value(table, large) == large,
		"another table": &Value(other, j).Tasks[0] == &theirs.Tasks[0],
		"a copy":        &Value(table, &copied).Tasks[0] == &later.Tasks[0],
	})
}

func TestMapsOfEverySize(t *testing.T) {
	withEitherKindOfMap(t, func(t *testing.T) {
		table := NewTable(Options{})
		for size := range 70 {
			build := func() map[string]any {
				m := map[string]any{"gap": nil}
				for i := range size {
					m[fmt.Sprint(i)] = []any{fmt.Sprint("text ", i), "", map[string]any{}, map[int]bool{}}[i%4]
				}
				delete(m, "gap")
				return m
			}
			got := Value(table, build())
			if runtime.GC(); !reflect.DeepEqual(build(), got) || !reflect.DeepEqual(maps.Clone(got), build()) || address(Value(table, build())) != address(got) {
				t.Fatalf("with %d entries, got %v", size, got)
			}
		}
	})
}

// It is a mistake to store into a result, but not one that may cost memory safety.
func TestTheCollectorSeesAllOfAMapThatGrows(t *testing.T) {
	for _, size := range []int{1, 8, 9, 14, 28, 56, 57} {
		for _, added := range []int{1, 20, 2000} {
			m := map[int]*limits{}
			for i := range size {
				m[i] = &limits{CPU: i}
			}
			m = Value(NewTable(Options{Debug: memyard.Debug{GuardEvery: -1}}), m)
			var all []weak.Pointer[limits]
			for i := range size + added {
				m[i] = &limits{CPU: i} //memvet:ignore the store is what is tested
				all = append(all, weak.Make(m[i]))
			}
			runtime.GC()
			for i, target := range all {
				if target.Value() == nil || target.Value() != m[i] {
					t.Fatalf("a map that grew from %d by %d has lost entry %d", size, added, i)
				}
			}
		}
	}
}

// Short strings such as "10" and "100" have one hash but for their lengths.
func TestForgottenPartsOfDifferentLengthsAreNotTakenForEqual(t *testing.T) {
	for _, pair := range [][2]string{{"10", "100"}, {"aaaa", "aaaaa"}, {"00000000", "000000000"}} {
		table := NewTable(Options{})
		result := &[3]string{Value(table, "known"), pair[0], pair[1]}
		if Value(table, result) != result {
			t.Errorf("a result with %q was copied", pair)
		}
	}
}

func TestNewPartsBesideInternedOnesAreShared(t *testing.T) {
	table := NewTable(Options{})
	var labels []map[string]string
	for i := range 20 { // a set remembers only its last miss, so it may take a few
		j := &job{Name: fmt.Sprint(i), Note: Value(table, "owner"), Labels: map[string]string{}}
		labels = append(labels, Value(table, j).Labels)
	}
	if address(labels[18]) != address(labels[19]) {
		t.Error("they were taken for earlier results")
	}
}

type (
	node struct {
		Parent   *node
		Children []*node
		Tags     []string
	}
	locked struct {
		mu    sync.Mutex
		Owner *holder
		Tags  []string
	}
	holder struct{ Cache *locked }
	file   struct{ fd int }
)

func (*file) Close() error { return nil }

//go:noinline
func newLimits() *limits { return &limits{1, 512} }

var (
	staticLimits = &limits{1, 512}
	lateLimits   *limits
	errStop      = errors.New("stop")
)

func TestWhatHasAnIdentityIsLeftAsItIs(t *testing.T) {
	type value struct {
		Tree     *node
		Leaf     *node
		Holder   *holder
		Items    []limits
		Current  *limits
		Files    []file
		File     *file
		Key      *limits
		Ranks    map[*limits]int
		Static   *limits
		Late     *limits
		Tagged   *limits `memyard:"keep"`
		Mistyped *limits `memyard:"kepp"`
		Dropped  []int   `memyard:"drop"`
		Ruled    *limits
		Hook     *struct{ Run func() }
		Err      error
		Loop     map[string]any
		Tags     []string
	}
	table := NewTable(Options{Rules: []frozen.Rule{frozen.Keep(frozen.TypeName[value]() + ".Ruled"), frozen.Drop(frozen.TypeName[limits]())}})
	Value(table, []*limits{newLimits()})
	lateLimits = newLimits()
	frozen.RegisterSingleton(fmt.Sprintf("late %p", lateLimits), lateLimits) // which a build that cannot read variables needs
	build := func() *value {
		v := &value{
			Tree: new(node), Leaf: new(node), Holder: new(holder), Items: make([]limits, 3), Files: make([]file, 2), Key: newLimits(),
			Static: staticLimits, Late: lateLimits, Tagged: newLimits(), Mistyped: newLimits(), Dropped: []int{1}, Ruled: newLimits(),
			Hook: &struct{ Run func() }{func() {}}, Err: errStop, Loop: map[string]any{}, Tags: []string{"a"},
		}
		v.Tree.Children = []*node{{Parent: v.Tree, Children: []*node{v.Leaf}}}
		v.Holder.Cache, v.Current, v.File = &locked{Owner: v.Holder}, &v.Items[1], &v.Files[1]
		v.Ranks, v.Loop["self"] = map[*limits]int{v.Key: 1}, v.Loop
		return v
	}
	first, v := Value(table, build()), build()
	v.Holder.Cache.mu.Lock()
	defer v.Holder.Cache.mu.Unlock()
	got := Value(table, v)
	checkAll(t, map[string]bool{
		"equal":                     reflect.DeepEqual(got, v),
		"the rest is shared":        &got.Tags[0] == &first.Tags[0],
		"a cycle":                   got.Tree == v.Tree && address(got.Loop) == address(v.Loop),
		"what a cycle leads to":     got.Leaf == v.Leaf,
		"a cycle through a lock":    got.Holder == v.Holder,
		"a pointer into a slice":    got.Current == &got.Items[1] && got.File == &got.Files[1],
		"a key":                     got.Ranks[got.Key] == 1,
		"singletons":                got.Static == staticLimits && got.Late == lateLimits && got.Err == errStop, //nolint:errorlint // == is under test
		"what a tag or a rule says": got.Tagged == v.Tagged && got.Mistyped == v.Mistyped && got.Ruled == v.Ruled,
	})
}

type connection struct {
	file
	Peers []string
}

// The copy of an owner would outlive the finalizer of its original.
func TestAnOwnerIsLeftAsItIsAtTheRootToo(t *testing.T) {
	table, c := NewTable(Options{}), &connection{file{3}, []string{"peer"}}
	plain := NewTable(Options{Rules: []frozen.Rule{frozen.Plain(frozen.TypeName[connection]())}})
	checkAll(t, map[string]bool{
		"as a pointer":    Value(table, c) == c,
		"in an interface": Value[any](table, c) == c,
		"with a rule":     Value(plain, c) == Value(plain, &connection{file{3}, []string{"peer"}}),
		"a clone":         &Clone(c).Peers[0] != &c.Peers[0],
	})
}

func checkWeakTarget[T any](t *testing.T) {
	type value struct {
		Strong *T
		Weak   weak.Pointer[T]
	}
	target := new(T)
	if got := Value(NewTable(Options{}), value{target, weak.Make(target)}); got.Weak.Value() != got.Strong {
		t.Errorf("the weak pointer to a %T has lost its target", *target)
	}
}

func TestWhatAWeakPointerMayLeadToIsLeftAsItIs(t *testing.T) {
	checkWeakTarget[limits](t)
	checkWeakTarget[string](t)
	checkWeakTarget[[4]int](t)
	checkWeakTarget[[]int](t)
}

func TestDeepAndTangledValues(t *testing.T) {
	type link struct{ Next, Other *link }
	length := 1_000_000
	if testing.Short() || xunsafe.RaceEnabled {
		length = 100_000
	}
	table := NewTable(Options{})
	var chain, diamonds *link
	for range length {
		chain = &link{Next: chain}
	}
	for _, got := range []*link{Value(table, chain), Clone(chain)} {
		n := 0
		for ; got != nil; got = got.Next {
			n++
		}
		if n != length {
			t.Errorf("%d links became %d", length, n)
		}
	}
	for range 200 {
		diamonds = &link{diamonds, diamonds}
	}
	if got := Value(table, diamonds); got.Next != got.Other {
		t.Error("equal pointers came apart")
	}
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { Clone(diamonds) })

	all, text := make([]any, 50_000), strings.Repeat("x", 1<<20)
	suffixes, texts := make([][]any, len(all)), make([]string, len(all))
	for i := range all {
		suffixes[i], texts[i] = all[i:], text[i%2*i:]
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if len(Value(table, suffixes)[7]) != len(all)-7 || Value(table, texts)[7] != text[7:] {
		t.Error("overlapping parts have changed")
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 200<<20 {
		t.Errorf("overlapping parts took %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}

func TestOverlapIsFoundAtAnyOffsetAmongAnyNumberOfParts(t *testing.T) {
	type value struct {
		Others  []*int
		Items   []int8
		Current *int8
	}
	table := NewTable(Options{})
	for _, others := range []int{0, 100, 300} {
		for _, length := range []int{1, 7, 3000, 400_000} {
			for _, at := range []int{0, length / 2, length - 1} {
				v := value{Items: make([]int8, length)}
				for i := range others {
					v.Others = append(v.Others, new(i))
				}
				v.Current = &v.Items[at]
				if got := Value(table, v); got.Current != &got.Items[at] {
					t.Errorf("element %d of %d came apart among %d others", at, length, others)
				}
			}
		}
	}
}

// scribble changes all that can be changed in v.
func scribble(v reflect.Value, r *rand.Rand) {
	if v.CanAddr() {
		v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			scribble(v.Elem(), r)
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			scribble(v.Index(i), r)
		}
	case reflect.Struct:
		for i := 0; layout.StandardType(v.Type()) == nil && i < v.NumField(); i++ {
			scribble(v.Field(i), r)
		}
	case reflect.Map:
		v.Clear()
	case reflect.String:
		v.SetString(v.String() + fmt.Sprint(r.Int()))
	default:
		if v.CanInt() {
			v.SetInt(v.Int() + r.Int64())
		}
	}
}

// Each value has two equal halves, which interning merges. The model is the same value, never interned.
func TestRandomValues(t *testing.T) {
	seeds := uint64(300)
	if testing.Short() {
		seeds = 100
	}
	withEitherKindOfMap(t, func(t *testing.T) {
		table := NewTable(Options{MaxBytes: 1 << 20})
		for seed := range seeds {
			seeded := func() *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }
			typ := randtype.Type(seeded(), 4)
			build := func() any {
				pair := reflect.New(reflect.ArrayOf(2, typ))
				pair.Elem().Index(0).Set(randtype.Value(seeded(), typ))
				pair.Elem().Index(1).Set(randtype.Value(seeded(), typ))
				return pair.Interface()
			}
			argument, model := build(), build()
			interned := Value(table, argument)
			clone := Clone(interned)
			scribble(reflect.ValueOf(clone), seeded())
			scribble(reflect.ValueOf(model), seeded())
			if seed%50 == 0 {
				runtime.GC()
			}
			if !reflect.DeepEqual(interned, build()) || !reflect.DeepEqual(argument, build()) || !reflect.DeepEqual(clone, model) {
				t.Fatalf("seed %d, of type %v", seed, typ)
			}
		}
	})
}

func TestRandomValuesUnderAHostileCollector(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow")
	}
	if testkit.IsChild(t) {
		TestManyGoroutines(t)
		TestEqualPartsAreShared(t)
	} else if output, err := testkit.RunChild(t, "GOGC=1", "GODEBUG=gccheckmark=1,clobberfree=1"); err != nil {
		t.Fatal(err, output)
	}
}

func TestManyGoroutines(t *testing.T) {
	table := NewTable(Options{MaxBytes: 64 << 10}) // so that entries come and go all the time
	shared, rounds := newJob(0), 400
	if testkit.IsChild(t) {
		rounds = 40
	}
	var all sync.WaitGroup
	for worker := range 8 {
		all.Go(func() {
			for i := range rounds {
				got := Value(table, newJob(i%(50+worker)))
				if !reflect.DeepEqual(Value(table, got), newJob(i%(50+worker))) || !reflect.DeepEqual(Value(table, shared), shared) {
					t.Error("a result differs")
					return
				}
			}
		})
	}
	if all.Wait(); table.Stats().HeldBytes > 64<<10 {
		t.Errorf("the table holds %d bytes", table.Stats().HeldBytes)
	}
}

func TestCloneSetsApartWhatInterningMerged(t *testing.T) {
	type value struct {
		Jobs    []*job
		Tree    *node
		Static  *limits
		Scratch []int `memyard:"drop"`
	}
	table, tree := NewTable(Options{}), new(node)
	tree.Children = []*node{{Parent: tree}}
	v := Value(table, &value{[]*job{newJob(1), newJob(1)}, tree, staticLimits, []int{1}})
	image, err := frozen.Copy(v, frozen.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, clone := range []*value{Clone(v), Clone(image)} {
		clone.Jobs[0].Tasks[0].Limits.CPU, clone.Jobs[0].Labels["new"], clone.Jobs[0].Extra.(map[string]any)["a"].([]any)[0] = 9, "", 0
		checkAll(t, map[string]bool{
			"the original":   reflect.DeepEqual(v.Jobs[0], newJob(1)),
			"an equal value": reflect.DeepEqual(clone.Jobs[1], newJob(1)) && clone.Jobs[0].Tasks[1].Limits.CPU == 1,
			"a cycle":        clone.Tree != tree && clone.Tree.Children[0].Parent == clone.Tree,
			"a singleton":    clone.Static == staticLimits,
			"a dropped part": clone.Scratch == nil,
		})
	}
	if CloneWith(v.Jobs[0], frozen.Keep(frozen.TypeName[limits]())).Tasks[0].Limits != v.Jobs[0].Tasks[0].Limits {
		t.Error("the rule was ignored")
	}
}

func TestMisuse(t *testing.T) {
	wrongRule := NewTable(Options{Rules: []frozen.Rule{frozen.Keep(frozen.TypeName[job]() + ".Nme")}})
	for _, table := range []*Table{nil, new(Table), testkit.CopyOf(NewTable(Options{})), wrongRule} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { Value(table, newJob(0)) })
	}
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { NewTable(Options{MaxBytes: -1}) })
}
