package frozen

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
)

// This file crosses the features, since faults lie where two of them meet.

// A cell has a level, because placement goes by type. Those of the lower level hold only plain data,
// so they go into the image while the upper ones point at them from ordinary memory.
type cell[Level any] struct {
	Numbers [2]int32
	Text    string
	Any     any
	Next    *cell[Level]
	Cells   []cell[Level]
	List    []any
	Keyed   map[any]entry
	Scratch scratch `memyard:"drop"`
	Last    int32
}

type (
	upper struct{}
	lower struct{}

	scratch struct {
		Any   any
		Inner int32 `memyard:"drop"`
	}
	entry struct {
		Number int // by which the entries of two maps are matched
		Any    any
	}
	pair     struct{ A, B any }
	withLock struct {
		Mu  sync.Mutex
		Any any
	}
	counted struct {
		Hits atomic.Int64
		Any  any
	}
	filledOnce struct {
		Once sync.Once
		Any  any
	}
	cached struct {
		Number int
		Cache  sync.Map
	}
	tagged struct {
		Brand *brand       `memyard:"keep"`
		Cell  *cell[lower] `memyard:"keep"`
	}
	handle struct{ Any any } // an owner by its method, which is data where it lies in what is copied
	ruled  struct {          // a rule names its first field
		Mutable, Other any
	}
	rank struct {
		Limit int32
		Inner struct{ Brand *brand }
	}
)

func (*handle) Close() {}

var topRank, unnamedRank = newRank(), newRank()

//go:noinline
func newRank() *rank { return &rank{Inner: struct{ Brand *brand }{&brand{"top"}}} }

func init() {
	RegisterSingleton("top rank", topRank)
}

// A mixer makes the same value for the same seed.
type mixer struct {
	*rand.Rand
	text     string
	numbers  []int32
	features []func() any
	made     []any // to be shared
	depth    int
	upper    [][]cell[upper]
	lower    [][]cell[lower]
}

func pick[T any](m *mixer, from ...T) T { return from[m.IntN(len(from))] }

func cut[T any](m *mixer, from []T) []T {
	from = from[m.IntN(len(from)):]
	return from[:1+m.IntN(len(from))]
}

func someCell[L any](m *mixer, all [][]cell[L]) *cell[L] { return &cut(m, pick(m, all...))[0] }

// some picks about half.
func (m *mixer) some(features ...func() any) {
	for _, f := range features {
		if m.IntN(2) == 0 {
			m.features = append(m.features, f)
		}
	}
}

func (m *mixer) value() any {
	if m.depth++; m.depth > 3 || len(m.features) == 0 {
		m.depth--
		return m.IntN(2)
	}
	defer func() { m.depth-- }()
	if len(m.made) > 0 && m.IntN(6) == 0 {
		return pick(m, m.made...)
	}
	v := pick(m, m.features...)()
	if m.IntN(12) == 0 {
		link := m.IntN(5)
		for range 56 + m.IntN(10) {
			v = []any{new(v), []any{v}, pair{A: v}, map[string]any{"": v}, &pair{B: v}}[link]
		}
	}
	m.made = append(m.made, v)
	return v
}

// keys returns distinct keys.
func (m *mixer) keys() (keys []any) {
	for i := range m.IntN(1 << m.IntN(5)) {
		if key := m.value(); reflect.ValueOf(key).Kind() == reflect.Pointer && i == 0 {
			keys = append(keys, key)
		} else if key == nil || reflect.ValueOf(key).Comparable() {
			keys = append(keys, pair{i, key}, &brand{})
		}
	}
	return keys
}

func (m *mixer) keyed() map[any]entry {
	keyed := map[any]entry{}
	for i, key := range m.keys() {
		keyed[key] = entry{i, m.value()}
	}
	return keyed
}

func (m *mixer) someText() string { return m.text[m.IntN(50):][:m.IntN(1<<m.IntN(10))] }

func fillCells[L any](m *mixer) [][]cell[L] {
	all := make([][]cell[L], 1+m.IntN(4))
	for i := range all {
		all[i] = make([]cell[L], 1+m.IntN(1<<m.IntN(4)))
	}
	m.features = append(m.features, func() any { return someCell(m, all) })
	m.some(
		func() any { return cut(m, pick(m, all...)) },
		func() any { return &someCell(m, all).Numbers[m.IntN(2)] },
		func() any { return someCell(m, all).Numbers[m.IntN(2):] },
		func() any { return &someCell(m, all).Any },
		func() any { c := someCell(m, all); return pair{&c.Numbers, &c.Last} },
		func() any { return &someCell(m, all).Scratch.Any },
		func() any { return &someCell(m, all).Scratch },
		func() any { return *someCell(m, all) },
		func() any { return &cell[L]{Any: m.value()} },
		func() any { return map[*cell[L]]entry{someCell(m, all): {0, m.value()}, {}: {1, nil}} },
	)
	for _, cells := range all {
		for i := range cells {
			c := &cells[i]
			c.Last, c.Text, c.Any, c.Scratch.Any = m.Int32N(2), m.someText(), m.value(), m.value()
			switch m.IntN(6) {
			case 0:
				c.Next = someCell(m, all)
			case 1:
				c.Cells = cut(m, pick(m, all...))
			case 2:
				c.List = []any{m.value(), m.value()}
			case 3:
				c.Keyed = m.keyed()
			}
		}
	}
	return all
}

func (m *mixer) addPlainData() {
	m.some(
		func() any { return m.someText() },
		func() any {
			return pick[any](m, nil, 0, "", "constant", 1.5, struct{}{}, pair{}, pair{1, "a"}, [0]int{}, entry{}, cell[lower]{})
		},
		func() any { return make([]struct{}, m.IntN(3)) },
		func() any { return cut(m, m.numbers) },
		func() any { return &cut(m, m.numbers)[0] },
		func() any { return []string{m.someText(), "a"}[m.IntN(2):] },
		func() any { return &brand{pick(m, "a", "b")} },
		func() any { return pair{m.value(), m.value()} },
		func() any { return &pair{m.value(), m.value()} },
		func() any { return [1]*any{new(m.value())} },
		func() any { return []any{m.value()} },
		func() any { return map[string]any{pick(m, "a", "b"): m.value()} },
		func() any { return m.keyed() },
		func() any { return time.Unix(m.Int64N(2), 0).UTC() },
		func() any { return new(big.Int).Lsh(big.NewInt(1), m.UintN(200)) },
		func() any { return &counted{Any: m.value()} },
		func() any { return new(atomic.Int64) },
		func() any {
			return pick[any](m, map[int]struct{}{}, []any{}, []int32(nil), (*pair)(nil), map[any]entry(nil))
		},
		func() any { b := []byte(m.someText() + "a"); return []any{b[m.IntN(len(b)):], b[:m.IntN(len(b))]} },
		func() any { v := m.value(); return map[string][20]any{"a": {v}, "b": {19: v}} },
		func() any { return map[[17]any]entry{{16: &brand{}}: {0, m.value()}, {16: &brand{}}: {1, nil}} },
	)
}

func (m *mixer) fillCache(cache *sync.Map) {
	for i, key := range m.keys() {
		cache.Store(key, entry{i, m.value()})
	}
}

func (m *mixer) addWhatNoFileHolds() {
	m.some(
		func() any { n := m.Int(); return func() int { return n } },
		func() any { f := &filledOnce{Any: m.value()}; f.Once.Do(func() {}); return f },
		func() any { c := new(cached); m.fillCache(&c.Cache); return c },
		func() any { return pick[any](m, cached{}, cached{Number: 1}, withLock{}, filledOnce{}) },
		func() any {
			c := make([]cached, 1)
			m.fillCache(&c[0].Cache)
			byName := map[string]cached{"unused": {}}
			reflect.ValueOf(byName).SetMapIndex(reflect.ValueOf("used"), reflect.ValueOf(c).Index(0))
			return byName
		},
		func() any { p := new(atomic.Pointer[any]); p.Store(new(m.value())); return p },
		func() any { return weak.Make(someCell(m, m.lower)) },
		func() any { b := new(strings.Builder); b.WriteString(m.someText()); return b },
		func() any { return tagged{Brand: &brand{m.someText()}} },
		func() any { return new(struct{}) },
		func() any { h := []handle{{m.value()}}; return pair{&h[0], h} },
		func() any {
			c := &cell[lower]{Any: m.value()}
			return []any{&c.Numbers, &c.Last, weak.Make(c), tagged{Cell: c}}
		},
		func() any { return pair{&topRank.Limit, topRank} },
		func() any { return pair{&topRank.Inner, topRank} },
		func() any { return pair{&unnamedRank.Inner, unnamedRank} },
	)
}

// mixed returns a value. first may stand in for a part of it, as by freezing that.
func mixed(seed uint64, fitsAFile bool, numbers []int32, first func([]any) []any) (roots []any) {
	m := &mixer{Rand: rand.New(rand.NewPCG(seed, 3)), text: strings.Repeat("abcdefghij", 60), numbers: numbers}
	m.addPlainData()
	m.lower = fillCells[lower](m)
	if seed%3 == 0 {
		roots = append(roots, first([]any{m.value(), m.value(), m.lower[0]}))
		m.features, m.made, m.numbers = nil, nil, make([]int32, 9)
		m.addPlainData()
		m.lower = fillCells[lower](m)
	}
	m.some(func() any { return &ruled{m.value(), m.value()} }, func() any { return ruled{Mutable: m.value()} })
	m.some(func() any { return &withLock{Any: m.value()} }, func() any { return topRank })
	if !fitsAFile {
		m.addWhatNoFileHolds()
	}
	m.upper = fillCells[upper](m)
	return append(roots, m.value(), m.value(), someCell(m, m.upper), someCell(m, m.lower))
}

type place struct {
	at  unsafe.Pointer
	typ reflect.Type
}

// A comparison checks a copy against a model. What is one place in the model must be one in the copy.
type comparison struct {
	t               *testing.T
	isExact         bool // and the other way round
	isOriginal      bool
	copies, sources map[place]unsafe.Pointer
	weaks           [][2]weak.Pointer[cell[lower]]
	path            []string
}

func (c comparison) run(got, want any) {
	c.copies, c.sources = map[place]unsafe.Pointer{}, map[place]unsafe.Pointer{}
	c.values(reflect.ValueOf(&got).Elem(), reflect.ValueOf(&want).Elem())
	for _, w := range c.weaks {
		copied := c.copies[place{unsafe.Pointer(w[1].Value()), reflect.TypeFor[cell[lower]]()}]
		c.require(copied == nil || copied == unsafe.Pointer(w[0].Value()), "a weak pointer has not followed its target")
	}
}

func (c *comparison) require(ok bool, otherwise string) {
	if !ok {
		c.t.Fatalf("%s: %s", otherwise, strings.Join(c.path[max(len(c.path)-6, 0):], " > "))
	}
}

// isNew pairs two places.
func (c *comparison) isNew(t reflect.Type, got, want unsafe.Pointer) bool {
	if known := c.copies[place{want, t}]; known != nil {
		c.require(known == got, "what was shared has come apart")
		return false
	}
	c.require(!c.isExact || c.sources[place{got, t}] == nil, "what was apart is shared")
	c.copies[place{want, t}], c.sources[place{got, t}] = got, want
	return true
}

// contents compares values that have no address.
func (c *comparison) contents(got, want reflect.Value) {
	c.require(got.Type() == want.Type(), "the types differ")
	a, b := reflect.New(got.Type()).Elem(), reflect.New(got.Type()).Elem()
	a.Set(got)
	b.Set(want)
	c.values(a, b)
}

func (c *comparison) values(got, want reflect.Value) {
	if want.Type().Size() == 0 || !c.isNew(want.Type(), got.Addr().UnsafePointer(), want.Addr().UnsafePointer()) {
		return
	}
	c.path = append(c.path, want.Type().String())
	if !c.opaque(got.Addr().Interface(), want.Addr().Interface()) {
		c.parts(got, want)
	}
	c.path = c.path[:len(c.path)-1]
}

func (c *comparison) opaque(got, want any) bool {
	switch want := want.(type) {
	case *time.Time, *big.Int, *strings.Builder:
		c.require(fmt.Sprint(got) == fmt.Sprint(want), "a standard value differs")
	case *sync.Mutex, *sync.Once, *atomic.Int64:
		c.require(equal(got, want), "a state differs")
	case *tagged:
		c.require(equal(got.(*tagged).Brand, want.Brand), "what is kept differs")
	case **rank, **struct{ Brand *brand }:
		c.require(reflect.ValueOf(got).Elem().Equal(reflect.ValueOf(want).Elem()), "a singleton was copied")
	case *func() int:
		c.require((*got.(*func() int))() == (*want)(), "a closure has lost its variable")
	case *atomic.Pointer[any]:
		c.contents(reflect.ValueOf(got.(*atomic.Pointer[any]).Load()), reflect.ValueOf(want.Load()))
	case *weak.Pointer[cell[lower]]:
		c.weaks = append(c.weaks, [2]weak.Pointer[cell[lower]]{*got.(*weak.Pointer[cell[lower]]), *want})
	case *sync.Map:
		entriesOf := func(m *sync.Map) reflect.Value {
			entries := map[any]entry{}
			for key := range m.Range {
				e, ok := m.Load(key)
				c.require(ok, "a lookup in a sync.Map misses")
				entries[key] = e.(entry)
			}
			return reflect.ValueOf(entries)
		}
		c.contents(entriesOf(got.(*sync.Map)), entriesOf(want))
	default:
		return false
	}
	return true
}

func (c *comparison) parts(got, want reflect.Value) {
	switch kind := want.Kind(); kind {
	case reflect.Struct:
		for i := range want.NumField() {
			if want.Type().Field(i).Tag == "" || c.isOriginal {
				c.values(got.Field(i), want.Field(i))
			} else {
				c.require(got.Field(i).IsZero(), "a dropped field is set")
			}
		}
	case reflect.Array, reflect.Slice:
		c.require(got.Len() == want.Len() && (kind == reflect.Array || got.IsNil() == want.IsNil()), "the lengths differ")
		for i := range want.Len() {
			c.values(got.Index(i), want.Index(i))
		}
	case reflect.Pointer, reflect.Interface, reflect.Map:
		switch c.require(got.IsNil() == want.IsNil(), "only one is nil"); {
		case want.IsNil():
		case kind == reflect.Pointer:
			c.values(got.Elem(), want.Elem())
		case kind == reflect.Interface:
			c.contents(got.Elem(), want.Elem())
		case c.isNew(reflect.PointerTo(want.Type()), got.UnsafePointer(), want.UnsafePointer()):
			c.entries(got, want)
		}
	default:
		c.require(got.Equal(want), "the values differ")
	}
}

func (c *comparison) entries(got, want reflect.Value) {
	c.require(got.Len() == want.Len(), "the lengths differ")
	nameOf := func(key, elem reflect.Value) any {
		if key.Kind() == reflect.String {
			return key.String()
		}
		return elem.Field(0).Int()
	}
	keys := map[any]reflect.Value{}
	for key, elem := range got.Seq2() {
		keys[nameOf(key, elem)] = key
	}
	for wantKey, wantElem := range want.Seq2() {
		key := keys[nameOf(wantKey, wantElem)]
		c.require(key.IsValid() && got.MapIndex(key).IsValid(), "a lookup misses")
		c.contents(key, wantKey)
		c.contents(got.MapIndex(key), wantElem)
	}
}

func checkMixed(t *testing.T, seed uint64, budget *memyard.Budget) {
	random := rand.New(rand.NewPCG(seed, 4))
	options := func() Options {
		rules := []Rule{Mutable(TypeName[ruled]() + ".Mutable"), Prepare(func(*entry) {}), Mutable(TypeName[brand]())}
		return Options{
			Writable: true, MergePointers: random.IntN(2) == 0, Budget: budget,
			Report: []*Report{nil, {}}[random.IntN(2)], Rules: rules[:max(random.IntN(7)-3, 0)],
		}
	}
	if mode := random.IntN(5); mode == 0 {
		asOnALaterGo(t)
	} else if mode < 3 {
		asIfLarge(t)
	}
	fitsAFile, a := seed%2 == 0, arena.NewArena(arena.Options{})
	want := mixed(seed, fitsAFile, make([]int32, 200), Thaw[[]any])
	original := mixed(seed, fitsAFile, arena.MakeSlice[int32](a, 200, 200), func(part []any) []any { return mustCopy(t, part, options()) })
	copies := [][]any{mustCopy(t, original, options())}
	copies = append(copies, mustCopy(t, copies[0], options()))
	if fitsAFile {
		copies = append(copies, reloaded(t, original, options()), reloaded(t, copies[1], options()))
	}
	comparison{t: t, isOriginal: true, path: []string{"the original"}}.run(original, want)
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	for i, copied := range copies {
		comparison{t: t, path: []string{fmt.Sprint("copy ", i)}}.run(copied, want)
		comparison{t: t, isExact: true, path: []string{fmt.Sprint("thawed copy ", i)}}.run(Thaw(copied), want)
		part := random.IntN(len(want))
		comparison{t: t, isExact: true, path: []string{fmt.Sprint("a thawed part of copy ", i)}}.run(Thaw(pair{A: copied[part]}), pair{A: want[part]})
	}
}

func TestMixedFeatures(t *testing.T) { checkMixedSeeds(t, sized[uint64](200, 40)) }

func TestMixedFeaturesUnderAHostileCollector(t *testing.T) {
	needVariables(t)
	underAHostileCollector(t, func() { checkMixedSeeds(t, 12) })
}

func checkMixedSeeds(t *testing.T, seeds uint64) {
	needVariables(t)
	budget := memyard.NewBudget(1 << 30)
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { checkMixed(t, seed, budget) })
	}
	collectUntil(t, "the copies are freed", func() bool { return budget.Used() == 0 })
}
