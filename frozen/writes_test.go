package frozen

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

// Each of these stores a pointer in itself when it is read.
type (
	underOnce struct {
		once sync.Once
		text string
	}
	underLock struct {
		mu   sync.Mutex
		text string
	}
	underLockPointer struct {
		mu   *sync.Mutex
		text string
	}
	underNestedLock struct {
		locks [1]struct{ mu sync.RWMutex }
		text  string
	}
	underDroppedLock struct {
		mu   sync.Mutex `memyard:"drop"`
		text string     `memyard:"drop"`
	}
	inAtomic  struct{ text atomic.Pointer[string] }
	inValue   struct{ text atomic.Value }
	inSyncMap struct{ cache sync.Map }
	inPool    struct{ pool sync.Pool }
)

type getter interface{ get(fresh string) string }

func fillOnce(text *string, fresh string) string {
	if *text == "" {
		*text = fresh
	}
	return *text
}

func locked(mu sync.Locker, text *string, fresh string) string {
	mu.Lock()
	defer mu.Unlock()
	return fillOnce(text, fresh)
}

func (g *underOnce) get(fresh string) string {
	g.once.Do(func() { g.text = fresh })
	return g.text
}
func (g *underLock) get(fresh string) string        { return locked(&g.mu, &g.text, fresh) }
func (g *underLockPointer) get(fresh string) string { return locked(g.mu, &g.text, fresh) }
func (g *underNestedLock) get(fresh string) string  { return locked(&g.locks[0].mu, &g.text, fresh) }
func (g *underDroppedLock) get(fresh string) string { return locked(&g.mu, &g.text, fresh) }

func (g *inAtomic) get(fresh string) string {
	g.text.CompareAndSwap(nil, &fresh)
	return *g.text.Load()
}

func (g *inValue) get(fresh string) string {
	g.text.CompareAndSwap(nil, fresh)
	return g.text.Load().(string)
}

func (g *inSyncMap) get(fresh string) string {
	text, _ := g.cache.LoadOrStore(1, fresh)
	return text.(string)
}

func (g *inPool) get(string) string {
	defer g.pool.Put(g.pool.New())
	return *g.pool.Get().(*string)
}

func checkGetters(t *testing.T) {
	text := func() string { return strings.Repeat("lazy", 10) }
	build := func() map[string][]getter {
		return map[string][]getter{"all": {
			&underOnce{}, &underLock{}, &underLockPointer{mu: new(sync.Mutex)}, &underNestedLock{}, &underDroppedLock{},
			&inAtomic{}, &inValue{}, &inSyncMap{}, &inPool{sync.Pool{New: func() any { return new(text()) }}},
		}}
	}
	for _, writable := range []bool{false, true} {
		inMemory(t, Options{Writable: writable}, build, func(t *testing.T, v map[string][]getter) {
			for _, g := range v["all"] {
				g.get(text())
			}
			collect()
			for _, g := range v["all"] {
				if got := g.get("other"); got != text() {
					t.Errorf("a %T gave %q", g, got)
				}
			}
		})
	}
}

func TestNoOptionHidesWhatAGetterStores(t *testing.T) {
	underAHostileCollector(t, func() { checkGetters(t) })
}

func TestSyncTypesKeepTheirContents(t *testing.T) {
	type value struct {
		Brands  []*brand
		Cache   sync.Map
		Nested  map[int]*[1]sync.Map
		Mutex   sync.Mutex
		Changed sync.Cond
	}
	inMemory(t, Options{}, func() *value {
		v := &value{Brands: []*brand{{"a"}, {"b"}}, Nested: map[int]*[1]sync.Map{1: {}}}
		v.Cache.Store(v.Brands[0], v.Brands[1])
		v.Nested[1][0].Store("k", []int{7})
		v.Changed.L = &v.Mutex
		v.Changed.Broadcast() // it now knows its own address
		return v
	}, func(t *testing.T, v *value) {
		second, _ := v.Cache.Load(v.Brands[0])
		numbers, _ := v.Nested[1][0].Load("k")
		if v.Changed.Broadcast(); second != v.Brands[1] || !equal(numbers, []int{7}) || v.Changed.L != &v.Mutex {
			t.Errorf("got %v and %v", second, numbers)
		}
	})
}

type memo struct {
	ID    int
	Cache sync.Map
}

// The compiler puts the box of a constant in read-only memory, and that of a zero value in the
// runtime's own zeros, from which a map also reads the element that it lacks.
func TestReadingAnUnusedSyncMapStoresNothing(t *testing.T) {
	testkit.Isolate(t, func() {
		for i, build := range []func() any{
			func() any { return new(memo) }, func() any { return memo{ID: 1} }, func() any { return memo{} },
			func() any { return [2]memo{} }, func() any { return map[int]memo{1: {}} },
		} {
			original := build()
			before := fmt.Sprintf("%#v", original)
			for _, v := range []any{mustCopy(t, original, Options{}), Thaw(original), original} {
				if after := fmt.Sprintf("%#v", v); after != before {
					t.Fatalf("value %d has become %s", i, after)
				}
			}
		}
	})
}

func TestSyncMapsInTheElementsOfAMapKeepTheirContents(t *testing.T) {
	prepare := Prepare(func(b *brand) { b.Name = strings.ToUpper(b.Name) })
	inMemory(t, Options{Rules: []Rule{prepare}}, func() map[int]memo {
		memos := map[int]memo{}
		for i := range 3 {
			m := new(memo)
			m.Cache.Store(i, &brand{"b"})
			reflect.ValueOf(memos).SetMapIndex(reflect.ValueOf(i), reflect.ValueOf(m).Elem())
		}
		return memos
	}, func(t *testing.T, memos map[int]memo) {
		for i := range 3 {
			m := new(memo)
			reflect.ValueOf(m).Elem().Set(reflect.ValueOf(memos).MapIndex(reflect.ValueOf(i)))
			if got, _ := m.Cache.Load(i); !equal(got, &brand{"B"}) {
				t.Errorf("element %d has %v", i, got)
			}
		}
	})
}

// A sortedSet sorts itself when it is first read, and a slice that lies deeper as well.
type sortedSet struct {
	guard *sync.Once
	Keys  []int
	Inner []*[]int
}

func (s *sortedSet) all() []int {
	s.guard.Do(func() { slices.Sort(s.Keys); slices.Sort(*s.Inner[0]) })
	return append(slices.Clone(s.Keys), *s.Inner[0]...)
}

func TestWhatLiesBehindAOnceCanBeWritten(t *testing.T) {
	type value struct {
		Before *[]int // leads to what the set writes, and is met first
		Set    *sortedSet
		Plain  []int
	}
	build := func() *value {
		inner := &[]int{4, 3}
		return &value{inner, &sortedSet{new(sync.Once), []int{2, 1}, []*[]int{inner}}, []int{2, 1}}
	}
	everyWay(t, Options{}, build, func(t *testing.T, v *value) {
		if got := v.Set.all(); !slices.Equal(got, []int{1, 2, 3, 4}) || v.Before != v.Set.Inner[0] || v.Plain[0] != 2 {
			t.Errorf("got %v", got)
		}
	})
	needImages(t)
	type beside struct {
		Set   *sortedSet
		Plain []int
	}
	if v := mustCopy(t, &beside{&sortedSet{guard: new(sync.Once), Keys: []int{1}}, []int{1}}, Options{}); !faults(func() { v.Plain[0] = 0 }) {
		t.Error("a slice of the same type elsewhere is not frozen")
	}
	if v := mustCopy(t, build().Set, Options{Rules: []Rule{Plain(TypeName[sortedSet]() + ".Keys")}}); !faults(func() { v.Keys[0] = 0 }) {
		t.Error("the rule did not freeze the field")
	}
}

func TestARootWithALockAndACacheCostsNothing(t *testing.T) {
	needMapsInImages(t)
	type service struct {
		mu        sync.RWMutex //nolint:unused // only its type matters
		Catalogue *catalogue
		Cache     *sync.Map `memyard:"keep"`
		Hook      func() int
	}
	n, report := 1000, Report{}
	v := mustCopy(t, &service{Catalogue: newCatalogue(n), Cache: new(sync.Map), Hook: func() int { return n }}, Options{Report: &report})
	if report.OrdinaryBytes > 100 || report.Ordinary[0].Bytes != report.OrdinaryBytes || !strings.Contains(report.Ordinary[0].Reason, ".mu is a sync.RWMutex") ||
		!faults(func() { v.Catalogue.Products[0].Price++ }) {
		t.Errorf("got %v", report)
	}
}

func TestOldMessagesCacheTheirSizes(t *testing.T) {
	type message struct {
		Name          string
		XXX_sizecache int32 //nolint:revive // as gogo generates it
	}
	if got := refusal(&message{}, Options{}); !strings.Contains(got, "Options.Writable") {
		t.Errorf("got %q", got)
	}
	everyWay(t, Options{Writable: true, MergePointers: true}, func() []*message { return []*message{{Name: "a"}} }, func(t *testing.T, v []*message) {
		if faults(func() { atomic.StoreInt32(&v[0].XXX_sizecache, 5) }) {
			t.Error("the size cannot be cached")
		}
	})
}

func TestAStoreFaultsAtEverySize(t *testing.T) {
	needImages(t)
	for _, n := range []int{2, 1000, 10_000} {
		numbers := make([]int, n)
		numbers[0] = 1
		if !faults(func() { slices.Sort(mustCopy(t, numbers, Options{})) }) || !faults(func() { slices.Sort(reloaded(t, numbers, Options{})) }) {
			t.Errorf("%d numbers could be sorted", n)
		}
	}
}

// A sloppy writes to itself in every way, without a lock.
type sloppy struct {
	Name    string
	cached  string
	hits    int
	flags   []bool
	memo    map[int]string
	touched *bool
	counts  *visits
}

func newSloppy() []*sloppy {
	return []*sloppy{{Name: "n", flags: []bool{true}, memo: map[int]string{}, touched: new(bool), counts: new(visits)}}
}

func (s *sloppy) read() {
	s.cached = strings.ToUpper(s.Name)
	s.hits++
	s.flags[0] = true // which it is already
	s.counts.Hits.Add(1)
	s.counts.Brand = &brand{"b"}
	var other sync.WaitGroup
	other.Go(func() { s.memo[1], *s.touched = "one", true })
	other.Wait()
}

func TestARehearsalNamesEveryFieldWithARuleThatMendsIt(t *testing.T) {
	needMapsInImages(t)
	o, original := Options{Writable: true}, newSloppy()
	read := func(v []*sloppy) { v[0].read() }
	err := Rehearse(original, o, read)
	if !errors.Is(err, memyard.ErrInvalidArgument) || !equal(original, newSloppy()) {
		t.Fatalf("got error %v", err)
	}
	var fields []string
	for _, match := range regexp.MustCompile(`frozen.Mutable\("(.*\.(\w+))"\),`).FindAllStringSubmatch(err.Error(), -1) {
		o.Rules, fields = append(o.Rules, Mutable(match[1])), append(fields, match[2])
	}
	if slices.Sort(fields); fmt.Sprint(fields) != "[Brand cached flags hits memo touched]" {
		t.Errorf("got error %v", err)
	}
	if err := Rehearse(original, o, read); err != nil {
		t.Error(err)
	}
	everyWay(t, o, newSloppy, func(t *testing.T, v []*sloppy) {
		read(v)
		if collect(); v[0].cached != "N" || v[0].counts.Brand.Name != "b" {
			t.Errorf("got %+v", v[0])
		}
	})
}

func TestARehearsalPassesOnOtherPanics(t *testing.T) {
	testkit.PanicsWith(t, io.EOF, func() { _ = Rehearse(1, Options{}, func(int) { panic(io.EOF) }) })
}
