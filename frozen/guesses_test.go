package frozen

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/walk"
	"github.com/memyard/memyard/internal/testkit"
)

// These test the values that look like owners or singletons and are not, and the reverse.

type (
	ticket    struct{ IsClosed bool }
	complaint struct{ Line int }
)

func (t *ticket) Close()           { t.IsClosed = true }
func (c *complaint) Error() string { return fmt.Sprint(c.Line) }

func TestDataWithTheMethodsOfAnOwnerFollowsItsSlice(t *testing.T) {
	type board struct {
		Tickets    []ticket
		ByID       map[int]*ticket
		IDs        map[*ticket]int
		Any        any
		Complaints []complaint
		Worst      *complaint
	}
	build := func() *board {
		b := &board{Tickets: make([]ticket, 20), Complaints: make([]complaint, 2), IDs: map[*ticket]int{}}
		for i := range b.Tickets {
			b.IDs[&b.Tickets[i]] = i
		}
		b.ByID, b.Any, b.Worst = map[int]*ticket{1: &b.Tickets[1]}, &b.Tickets[2], &b.Complaints[1]
		return b
	}
	inMemory(t, Options{}, build, func(t *testing.T, b *board) {
		for _, b := range []*board{b, Thaw(b)} {
			if b.ByID[1] != &b.Tickets[1] || b.IDs[&b.Tickets[17]] != 17 || b.Any != &b.Tickets[2] || b.Worst != &b.Complaints[1] {
				t.Error("a pointer and its slice came apart")
			}
		}
	})
	needImages(t)
	b := mustCopy(t, build(), Options{})
	if faults(func() { Thaw(&b.Tickets[1]).Close() }) || faults(func() { Thaw([]*complaint{b.Worst})[0].Line++ }) {
		t.Error("Thaw returned a pointer into the image")
	}
}

var onceHeld *tagHolder

type tagHolder struct {
	Shared *brand `memyard:"keep"`
}

func TestAPartIsCopiedAsEveryTypeThatItIsSeenAs(t *testing.T) {
	type value struct {
		Field  **brand
		Holder *tagHolder
	}
	h := &tagHolder{&brand{"shared"}}
	onceHeld = h
	Thaw([]*brand{new(brand)}) // which reads the variables
	onceHeld = nil
	if v := mustCopy(t, value{&h.Shared, h}, Options{}); v.Holder == h || v.Field != &v.Holder.Shared || v.Holder.Shared != h.Shared {
		t.Errorf("got %+v", v)
	}
}

var derivedFrom *tier

func TestASingletonStaysOneBesideACopyOfIt(t *testing.T) {
	needVariables(t)
	derivedFrom = newTier("default")
	custom := *derivedFrom
	if mustCopy(t, []*tier{derivedFrom, &custom}, Options{})[0] != derivedFrom {
		t.Error("sharing a slice made it a part")
	}
	derivedFrom.Brand = &brand{"shared"}
	custom.Brand = derivedFrom.Brand
	if got := refusal([]*tier{derivedFrom, &custom}, Options{}); !strings.Contains(got, "RegisterSingleton") {
		t.Errorf("with a shared struct, got %q", got)
	}
}

type busyRegistry struct {
	byID   map[int]any
	recent []*brand
	last   *brand
}

var busy *busyRegistry

func TestASingletonMayChangeWhileItIsKept(t *testing.T) {
	needVariables(t)
	busy = new(busyRegistry)
	var stop atomic.Bool
	var owner sync.WaitGroup
	owner.Go(func() {
		for i := 0; !stop.Load(); i++ {
			if i%20 == 0 {
				busy.byID, busy.recent = map[int]any{}, nil
			}
			busy.byID[i%20], busy.byID[i%3], busy.last = []any{i, "x"}, i, new(brand)
			busy.recent = append(busy.recent, busy.last)
		}
	})
	defer owner.Wait()
	defer stop.Store(true)
	for range sized(5000, 500) {
		if Thaw([]*busyRegistry{busy})[0] != busy {
			t.Fatal("it was copied")
		}
	}
}

var fixture = &struct{ Brands []*brand }{[]*brand{{"a"}, {"b"}}}

func TestARehearsalSeesStoresIntoAFixture(t *testing.T) {
	needImages(t)
	err := Rehearse(fixture, Options{}, func(f *struct{ Brands []*brand }) { f.Brands[1].Name = "c" })
	if testkit.WantError(t, err, memyard.ErrInvalidArgument, "brand.Name"); fixture.Brands[1].Name != "b" {
		t.Error("the fixture has changed")
	}
}

func TestTheAdviceToSupplyAnInterfaceWorks(t *testing.T) {
	type service struct{ Store io.Closer }
	path, d := filepath.Join(t.TempDir(), "file"), &descriptor{fd: 3}
	advice := regexp.MustCompile(`frozen\.Supply\("([^"]*)"`).FindStringSubmatch(fmt.Sprint(Save(path, &service{d})))
	if advice == nil {
		t.Fatal("there was none")
	}
	if got := reloaded(t, &service{d}, Options{Rules: []Rule{Supply(advice[1], d)}}); got.Store != d {
		t.Errorf("got %v", got.Store)
	}
	testkit.WantError(t, SaveWith(path, &service{d}, Supply(TypeName[descriptor](), d)), memyard.ErrInvalidArgument, advice[1])
}

func TestRulesByTypeReachThroughAtomicPointers(t *testing.T) {
	h := new(struct{ P atomic.Pointer[brand] })
	h.P.Store(&brand{"b"})
	checkAll(t, map[string]bool{
		"Keep": mustCopy(t, h, Options{Rules: []Rule{Keep(TypeName[brand]())}}).P.Load() == h.P.Load(),
		"Drop": mustCopy(t, h, Options{Rules: []Rule{Drop(TypeName[brand]())}}).P.Load() == nil,
	})
}

func TestPrepareReachesWhatSharesItsWords(t *testing.T) {
	type hashed struct{ Hash uint32 }
	var all []*hashed
	for range 100 {
		all = append(all, new(hashed))
	}
	for _, h := range mustCopy(t, all, Options{Rules: []Rule{Prepare(func(h *hashed) { h.Hash = 1 })}}) {
		if h.Hash != 1 {
			t.Fatal("a value of four bytes was not prepared")
		}
	}
	type outer struct{ brand }
	o := new(outer)
	if mustCopy(t, []any{&o.brand, o}, Options{Rules: []Rule{Prepare(func(o *outer) { o.Name = "x" })}})[1].(*outer).Name == "" {
		t.Error("a struct was not prepared after a pointer to its only field")
	}
}

func TestAMergedTargetMayBecomeAKey(t *testing.T) {
	brands := mustCopy(t, []*brand{{"a"}, {"a"}}, Options{MergePointers: true})
	type index struct {
		Top  *brand
		Rank map[*brand]int
	}
	everyWay(t, Options{MergePointers: true}, func() index { return index{brands[0], map[*brand]int{brands[0]: 1}} }, func(t *testing.T, v index) {
		if v.Rank[v.Top] != 1 {
			t.Error("the lookup finds nothing")
		}
	})
}

func TestAMergedTargetMayBecomeAKeyOfASyncMap(t *testing.T) {
	type index struct {
		Brands []*brand
		Seen   sync.Map
	}
	o := Options{MergePointers: true}
	inMemory(t, o, func() *index {
		v := mustCopy(t, &index{Brands: []*brand{{"a"}, {"a"}}}, o)
		v.Seen.Store(v.Brands[0], 1)
		return v
	}, func(t *testing.T, v *index) {
		if _, ok := v.Seen.Load(v.Brands[0]); !ok {
			t.Error("the lookup finds nothing")
		}
	})
}

// A boxedKey is too large to be an interface's data word.
type boxedKey struct {
	Brand *brand
	Rank  int
}

type rankings struct {
	Next *rankings
	Top  *brand
	Rank map[any]int
}

func init() { Register[boxedKey]() }

func TestAPointerInsideABoxedKeyIsAKeyAtAnyDepth(t *testing.T) {
	o := Options{MergePointers: true}
	merged := mustCopy(t, []*brand{{"a"}, {"a"}}, o)[0]
	everyWay(t, o, func() (r *rankings) {
		for range walk.MostDepth + 5 {
			r = &rankings{Next: r, Rank: map[any]int{boxedKey{&brand{"a"}, 1}: 1, boxedKey{&brand{"a"}, 1}: 2}}
		}
		return r
	}, func(t *testing.T, r *rankings) {
		for ; r != nil; r = r.Next {
			if len(r.Rank) != 2 {
				t.Fatal("two keys have become one")
			}
		}
	})
	for _, depth := range []int{0, walk.MostDepth - 3, walk.MostDepth - 2, walk.MostDepth - 1} {
		r := &rankings{Top: merged, Rank: map[any]int{boxedKey{merged, 1}: 1}}
		for range depth {
			r = &rankings{Next: r}
		}
		for _, r := range []*rankings{Thaw(r), mustCopy(t, r, Options{}), reloaded(t, r, Options{})} {
			for r.Next != nil {
				r = r.Next
			}
			if r.Rank[boxedKey{r.Top, 1}] != 1 {
				t.Errorf("at depth %d, the lookup finds nothing", depth)
			}
		}
	}
}

// An opaqueMap is like the hash maps that lay out their own slots.
type opaqueMap[K comparable, V any] struct{ slots unsafe.Pointer }

func (m opaqueMap[K, V]) get(key K) V { return (*(*map[K]V)(m.slots))[key] }

func TestPointerKeysBehindAnUnsafePointerAreRefusedWithAWayOn(t *testing.T) {
	type value struct {
		Best  *brand
		Ranks opaqueMap[*brand, int]
	}
	best, keep := &brand{"b"}, TypeName[brand]()
	v := &value{best, opaqueMap[*brand, int]{unsafe.Pointer(&map[*brand]int{best: 1})}}
	if got := refusal(v, Options{}); !strings.Contains(got, `frozen.Keep("`+keep+`")`) {
		t.Errorf("got %q", got)
	}
	if got := mustCopy(t, v, Options{Rules: []Rule{Keep(keep)}}); got.Ranks.get(got.Best) != 1 {
		t.Error("the lookup finds nothing")
	}
	mustCopy(t, &value{Ranks: v.Ranks}, Options{})
}
