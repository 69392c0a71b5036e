package stored

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"image"
	"maps"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offcache"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/records"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A container is what the map and the cache have in common.
type container[V any] interface {
	Set(key int, value V) error
	Get(key int) (V, bool)
	GetIn(a *arena.Arena, key int) (V, bool)
	Update(key int, change func(*V, bool) bool) error
	Save(path string) error
	Restore(path string) error
	Len() int
	Close() error
}

const limit = 4 << 20

var kinds = []string{"map", "cache"}

func open[V any](t *testing.T, kind string, codec memyard.Codec[V]) (c container[V]) {
	if kind == "map" {
		c = offmap.NewConcurrentWithCodec[int](offmap.Options{Budget: memyard.NewBudget(limit)}, codec)
	} else {
		c = must(offcache.NewTypedWithCodec[int](offcache.Options{MaxBytes: limit}, codec))
	}
	t.Cleanup(func() { check(c.Close()) })
	return c
}

func get[V any](c container[V]) V {
	v, _ := c.Get(1)
	return v
}

func saved[V any](t *testing.T, c container[V]) (path string) {
	path = filepath.Join(t.TempDir(), "file")
	check(c.Save(path))
	return path
}

func newSorter[V any](t *testing.T, o records.Options) *records.TypedSorter[V] {
	s := must(records.NewTypedSorter(o, records.TypedOrder[V]{Key: func(key []byte, _ V) []byte { return key }}))
	t.Cleanup(func() { check(s.Close()) })
	return s
}

// copiesOf returns v as it comes back from each container, and from the files of those.
func copiesOf[V any](t *testing.T, v V) (copies []V) {
	for _, kind := range kinds {
		c, restored := open[V](t, kind, nil), open[V](t, kind, nil)
		check(c.Set(1, v))
		check(restored.Restore(saved(t, c)))
		copies = append(copies, get(c), get(restored))
	}
	s := newSorter[V](t, records.Options{})
	check(s.Append(v))
	for got, err := range s.Sorted(t.Context()) {
		copies = append(copies, must(got, err))
	}
	return copies
}

type login struct {
	User   string
	Claims map[string]any
}

func TestClaimsComeBackWithTheirTypes(t *testing.T) {
	want := login{"ann", map[string]any{
		"exp": int64(1 << 60), "ratio": 0.5, "admin": true, "none": nil, "groups": []string{"a"}, "at": time.Unix(1, 2).UTC(),
		"nested": map[string]any{"list": []any{1, "two", json.Number("3")}}, "boss": login{User: "bo"},
	}}
	for i, got := range copiesOf(t, want) {
		if !reflect.DeepEqual(got, want) {
			t.Errorf("copy %d is %#v", i, got)
		}
	}
}

func TestRestoreRenumbersTheTypesOfAFile(t *testing.T) {
	for _, kind := range kinds {
		from, to := open[any](t, kind, nil), open[any](t, kind, nil)
		check(errors.Join(from.Set(1, uint64(1)), from.Set(2, time.Second), to.Set(3, time.Minute), to.Set(4, int32(4)), to.Restore(saved(t, from))))
		for key, want := range map[int]any{1: uint64(1), 2: time.Second, 3: time.Minute, 4: int32(4)} {
			if got, _ := to.Get(key); got != want {
				t.Errorf("the %s has %#v in place of %#v", kind, got, want)
			}
		}
	}
}

func TestAValueThatCannotBeStoredChangesNothing(t *testing.T) {
	for _, kind := range kinds {
		c := open[any](t, kind, nil)
		check(c.Set(1, "old"))
		for _, v := range []any{[]any{1, func() {}}, image.Point{}} {
			testkit.WantError(t, c.Set(1, v), memyard.ErrInvalidArgument, "")
			testkit.WantError(t, c.Update(1, func(old *any, _ bool) bool { *old = v; return true }), memyard.ErrInvalidArgument, "")
		}
		if got := get(c); got != "old" {
			t.Errorf("the %s has %v", kind, got)
		}
	}
	check(newSorter[any](t, records.Options{}).Append(image.Point{})) // it has no file that needs a name
}

type (
	item struct{ Count int }
	cart struct {
		Items  []*item
		Lines  []item
		ByName map[string]*item
	}
)

func TestACartChangesThroughItsMap(t *testing.T) {
	for _, kind := range kinds {
		c, full := open[cart](t, kind, nil), cart{Items: []*item{{1}}, Lines: []item{{2}, {3}}}
		full.ByName = map[string]*item{"item": full.Items[0], "line": &full.Lines[1]}
		check(c.Set(1, full))
		for range 2 {
			check(c.Update(1, func(c *cart, _ bool) bool {
				c.ByName["item"].Count += 10
				c.ByName["line"].Count += 10
				return true
			}))
		}
		for _, got := range copiesOf(t, get(c)) {
			if got.Items[0].Count != 21 || got.Lines[1].Count != 23 || got.ByName["line"] != &got.Lines[1] {
				t.Errorf("the %s has %+v", kind, got)
			}
		}
	}
}

// allocated is 0 under the race detector, where a container's own pages are Go memory and pools forget.
func allocated(f func()) uint64 {
	if xunsafe.RaceEnabled {
		f()
		return 0
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestMuchSharedPartsAreStoredOnce(t *testing.T) {
	type row struct{ Blob *[64 << 10]byte }
	type node struct{ Left, Right *node }
	rows, graph := slices.Repeat([]row{{new([64 << 10]byte)}}, 2000), new(node)
	for range 24 {
		graph = &node{&node{Left: graph}, &node{Right: graph}}
	}
	for _, kind := range kinds {
		table, nodes := open[[]row](t, kind, nil), open[*node](t, kind, nil)
		if size := allocated(func() { check(errors.Join(table.Set(1, rows), nodes.Set(1, graph))) }); size > limit {
			t.Errorf("the %s allocated %d bytes", kind, size)
		}
		if rows, graph := get(table), get(nodes); rows[0].Blob != rows[1999].Blob || graph.Left.Left != graph.Right.Right {
			t.Errorf("the %s has split what was shared", kind)
		}
	}
}

func TestAHugeEncodingIsRefusedEarly(t *testing.T) {
	texts := slices.Repeat([]string{string(make([]byte, 64<<10))}, 2000)
	m, c, s := open[[]string](t, "map", nil), open[[]string](t, "cache", nil), newSorter[[]string](t, records.Options{TotalLimit: limit})
	for want, store := range map[error]func() error{
		memyard.ErrOutOfMemory: func() error { return m.Set(1, texts) },
		offcache.ErrTooLarge:   func() error { return c.Update(1, func(v *[]string, _ bool) bool { *v = texts; return true }) },
		records.ErrFull:        func() error { return s.Append(texts) },
	} {
		if size := allocated(func() { testkit.WantError(t, store(), want, "") }); size > 3*limit {
			t.Errorf("%d bytes were allocated before %q", size, want)
		}
	}
}

func TestTimeKeysThatDifferOnlyByTheirZonesAddress(t *testing.T) {
	direct, boxed := map[time.Time]int{}, map[any]int{}
	for i := range 4 {
		parsed := must(time.Parse(time.RFC3339, "2024-01-02T03:04:05+05:30"))
		parsed = parsed.In(new(*parsed.Location())) // as Parse does, unless that is the local offset
		direct[parsed], boxed[parsed] = i, i
	}
	for _, got := range copiesOf(t, copiesOf(t, direct)[0]) {
		if values := slices.Sorted(maps.Values(got)); !slices.Equal(values, []int{0, 1, 2, 3}) {
			t.Errorf("got %v", got)
		}
	}
	for _, got := range copiesOf(t, boxed) {
		if values := slices.Sorted(maps.Values(got)); !slices.Equal(values, []int{0, 1, 2, 3}) {
			t.Errorf("got %v", got)
		}
	}
}

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Append(dst []byte, v T) ([]byte, error) {
	text, err := json.Marshal(v)
	return append(dst, text...), err
}

func (jsonCodec[T]) Decode(src []byte) (v T, err error) {
	err = json.Unmarshal(src, &v)
	return v, err
}

func TestACodecsFileIsRefusedAsAnotherType(t *testing.T) {
	for _, kind := range kinds {
		logins, items, again := open(t, kind, jsonCodec[login]{}), open(t, kind, jsonCodec[item]{}), open(t, kind, jsonCodec[login]{})
		check(logins.Set(1, login{User: "ann"}))
		testkit.WantError(t, items.Restore(saved(t, logins)), memyard.ErrTypeChanged, "stored.login")
		check(again.Restore(saved(t, logins)))
		released := open(t, kind, jsonCodec[login]{})
		if check(released.Restore("testdata/json-v1." + kind)); items.Len() != 0 || get(again).User != "ann" || get(released).User != "ann" {
			t.Errorf("the %s has the wrong entries", kind)
		}
	}
}

// Signing gives the key's address to weak.Make, which ends the process unless that is in Go's heap.
func TestAKeyFromAnOffHeapArenaSigns(t *testing.T) {
	type signer struct {
		Key   ed25519.PrivateKey
		Bytes []byte
		Array *[ed25519.PrivateKeySize]byte
		Any   any
	}
	heap := malloc.NewHeap(malloc.Options{})
	defer heap.Close()
	a := arena.NewArena(arena.Options{Backing: heap})
	defer a.Close()
	for _, kind := range kinds {
		c := open[signer](t, kind, nil)
		public, key, err := ed25519.GenerateKey(nil)
		check(errors.Join(err, c.Set(1, signer{key, slices.Clone(key), (*[ed25519.PrivateKeySize]byte)(slices.Clone(key)), []byte(slices.Clone(key))})))
		a.Reset()
		got, _ := c.GetIn(a, 1)
		for _, key := range [][]byte{got.Key, got.Bytes, got.Array[:], got.Any.([]byte)} {
			if !ed25519.Verify(public, nil, ed25519.Sign(key, nil)) {
				t.Errorf("the %s gave a key with a wrong signature", kind)
			}
		}
	}
}

func refusesAndKeepsTheOld[V any](t *testing.T, good, bad V) {
	for _, kind := range kinds {
		c := open[V](t, kind, nil)
		check(c.Set(1, good))
		if testkit.WantError(t, c.Set(1, bad), memyard.ErrInvalidArgument, "different keys could be equal"); !reflect.DeepEqual(get(c), good) {
			t.Errorf("the %s has %v, want %v", kind, get(c), good)
		}
	}
}

func TestKeysThatDifferInADroppedFieldAreNotMerged(t *testing.T) {
	type tagged struct {
		ID   int
		Note int `memyard:"drop"`
	}
	refusesAndKeepsTheOld(t, map[tagged]int{{1, 0}: 1, {2, 0}: 2}, map[tagged]int{{1, 0}: 1, {1, 1}: 2})
	refusesAndKeepsTheOld(t, map[[1]tagged]int{{{1, 0}}: 1, {{2, 0}}: 2}, map[[1]tagged]int{{{1, 1}}: 1, {{1, 2}}: 2})
	testkit.Isolate(t, func() {
		frozen.Register[tagged]()
		refusesAndKeepsTheOld(t, map[any]int{tagged{1, 0}: 1, 2: 2}, map[any]int{tagged{1, 1}: 1, tagged{1, 2}: 2})
	})
}

func TestKeysThatPointToValuesOfSizeZeroAreNotMerged(t *testing.T) {
	type (
		empty  struct{}
		holder struct {
			Empty empty
			_     int
		}
		key struct {
			To *empty
			ID int
		}
	)
	a, b, usual := &new(holder).Empty, &new(holder).Empty, new(empty)
	refusesAndKeepsTheOld(t, map[*empty]int(nil), map[*empty]int{a: 1, b: 2})
	refusesAndKeepsTheOld(t, map[key]int{{usual, 1}: 1, {usual, 2}: 2, {nil, 2}: 3}, map[key]int{{a, 1}: 1, {usual, 1}: 2})
	testkit.Isolate(t, func() {
		frozen.Register[empty]()
		refusesAndKeepsTheOld(t, map[any]int{usual: 1, 2: 2}, map[any]int{a: 1, b: 2})
	})
	want := map[*empty]int{a: 1, b: 2}
	if got, err := frozen.Copy(want, frozen.Options{}); err == nil && len(got) != 2 {
		t.Errorf("a frozen copy has %d entries", len(got))
	}
}
