package frozen

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/malloc"
)

type (
	shaper interface{ area() float64 }
	square struct{ side float64 }
	circle struct{ radius *float64 } // shaped like a pointer
	wide   struct {
		names [5]string
		next  any
	}
	pointerArray [1]*int
	padded0      struct {
		_ struct{}
		P *int
	}
)

func (s *square) area() float64 { return s.side * s.side }
func (c circle) area() float64  { return 3 * *c.radius * *c.radius }

func init() {
	Register[*square]()
	Register[circle]()
	Register[wide]()
	Register[pointerArray]()
	Register[padded0]()
	Register[struct{}]()
	Register[[3]string]()
	Register[*any]()
}

func TestValuesOfEveryKind(t *testing.T) {
	type private struct {
		b                bool
		i8               int8
		u                uint
		c                complex128
		s, empty         string
		none, zero, some []int
		noMap, emptyMap  map[int]int
		grid             [2][3]*string
		rows             [][2]string
		whole            *[3]int16
		nothing          []struct{}
		flat             [][0]int
		shapes           []shaper
		boxes            []any
		twice            **int
	}
	staysEqual(t, func() private {
		return private{
			true, -3, math.MaxUint32, 1 + 2i, strings.Repeat("x", 3), "", nil, []int{}, []int{1, -2}, nil, map[int]int{},
			[2][3]*string{{new("a")}, {2: new("b")}}, [][2]string{{"a", "b"}, {"c"}}, &[3]int16{1, 2, 3},
			make([]struct{}, 5), make([][0]int, 4), []shaper{&square{2}, circle{new(1.5)}, nil, (*square)(nil), circle{}},
			[]any{
				nil, 0, 5, uint8(5), 1000, "", "text", []int(nil), []any{1.5, map[string]any{"a": []any{}}}, struct{}{}, [3]string{},
				wide{}, wide{names: [5]string{"a"}, next: wide{next: 7}}, pointerArray{new(3)}, padded0{P: new(4)}, new(any("deep")),
			},
			new(new(9)),
		}
	})
}

func TestRootsOfEveryKind(t *testing.T) {
	t.Run("number", func(t *testing.T) { staysEqual(t, func() byte { return 7 }) })
	t.Run("string", func(t *testing.T) { staysEqual(t, func() string { return strings.Repeat("ab", sized(40_000, 300)) }) })
	t.Run("nil", func(t *testing.T) { staysEqual(t, func() any { return nil }) })
	t.Run("empty", func(t *testing.T) { staysEqual(t, func() struct{} { return struct{}{} }) })
	t.Run("array", func(t *testing.T) { staysEqual(t, func() [2][]string { return [2][]string{{"a"}, nil} }) })
	t.Run("catalogue", func(t *testing.T) { staysEqual(t, func() *catalogue { return newCatalogue(sized(1500, 100)) }) })
}

// checkMaps builds maps of the sizes at which the runtime's layout changes.
func checkMaps[K comparable, V any](t *testing.T, key func(int) K, value func(int) V) {
	sizes := []int{0, 1, 8, 9, 14, 15, 896, 897, 1537}
	if testing.Short() { // one type still has several tables
		sizes = sizes[:6]
		if reflect.TypeFor[K]().Kind() == reflect.Int32 {
			sizes = append(sizes, 1025)
		}
	}
	build := func() (all []map[K]V) {
		for _, n := range sizes {
			m := map[K]V{}
			for i := range n + n/2 {
				m[key(i)] = value(i)
			}
			for i := n; i < n+n/2; i++ {
				delete(m, key(i))
			}
			all = append(all, m)
		}
		return all
	}
	want := build()
	everyWay(t, Options{}, build, func(t *testing.T, all []map[K]V) {
		for i, m := range all {
			if !equal(m, want[i]) {
				t.Fatalf("the map of %d differs", len(want[i]))
			}
			if _, ok := m[key(1<<20+1)]; ok {
				t.Fatal("found a key that is not there")
			}
			// A clone has the very same tables, and may be written to.
			clone, model := maps.Clone(m), maps.Clone(want[i])
			for j := range 2*len(m) + 20 {
				clone[key(j+len(m)/2)], model[key(j+len(m)/2)] = value(j), value(j)
				delete(clone, key(j/3))
				delete(model, key(j/3))
			}
			if !equal(clone, model) {
				t.Fatalf("the clone of the map of %d differs", len(m))
			}
		}
	})
}

func TestMaps(t *testing.T) {
	type large struct {
		Name string
		Rest [20]int64
	}
	text := func(i int) string { return fmt.Sprint("key ", i, strings.Repeat("-", i%90)) }
	big := func(i int) large { return large{Name: text(i)} }
	t.Run("strings", func(t *testing.T) { checkMaps(t, text, text) })
	t.Run("int32", func(t *testing.T) {
		checkMaps(t, func(i int) int32 { return int32(i) }, func(i int) byte { return byte(i) })
	})
	t.Run("set", func(t *testing.T) {
		checkMaps(t, func(i int) int64 { return int64(i) }, func(int) struct{} { return struct{}{} })
	})
	t.Run("indirect", func(t *testing.T) { checkMaps(t, big, big) })
	t.Run("interfaces", func(t *testing.T) {
		checkMaps(t, func(i int) any { return []any{i, text(i), wide{next: i}, float64(i)}[i%4] }, func(i int) []int { return []int{i} })
	})
}

func TestKeysThatHashByAddress(t *testing.T) {
	type pair struct {
		p *square
		n int
	}
	type value struct {
		Squares     []*square
		ByPointer   map[*square]int
		ByStruct    map[pair]int
		ByInterface map[shaper]int
	}
	for _, n := range []int{3, sized(5000, 1100)} {
		everyWay(t, Options{}, func() value {
			v := value{nil, map[*square]int{}, map[pair]int{}, map[shaper]int{}}
			for i := range n {
				s := &square{float64(i)}
				v.Squares, v.ByPointer[s] = append(v.Squares, s), i
				if i < 100 {
					v.ByStruct[pair{s, i}], v.ByInterface[s] = i, i
				}
			}
			return v
		}, func(t *testing.T, v value) {
			for i, s := range v.Squares {
				if v.ByPointer[s] != i || i < 100 && (v.ByStruct[pair{s, i}] != i || v.ByInterface[s] != i) {
					t.Fatalf("square %d is not found by its address", i)
				}
			}
		})
	}
}

func TestKeysCutFromOneLongString(t *testing.T) {
	type value struct {
		Words map[string]int
		Text  string
	}
	staysEqual(t, func() value {
		text := fmt.Sprint(make([]int, 17_000)) + "the last words of a long text"
		return value{map[string]int{text[len(text)-25:]: 1, text: 2}, text}
	})
}

func TestNaNKeys(t *testing.T) {
	everyWay(t, Options{}, func() map[float64]int {
		m := map[float64]int{0: -1}
		for i := range 20 {
			m[math.NaN()] = i
		}
		return m
	}, func(t *testing.T, m map[float64]int) {
		if values := slices.Sorted(maps.Values(m)); len(values) != 21 || values[20] != 19 || m[math.Copysign(0, -1)] != -1 {
			t.Errorf("got %v", m)
		}
	})
}

func TestEqualPointersStayEqual(t *testing.T) {
	type item struct {
		ID    int
		Codes [4]int16
		Inner struct{ Name string }
	}
	type value struct {
		Name       *string // these come before what they point into
		Code       *int16
		Codes      []int16
		Third      *item
		Tail, Head []item
		Pair       *[2]item
		Bytes      []byte
		Part       []byte
		M, Same    map[string]int
		Box, Again any
		Self       *value
	}
	everyWay(t, Options{}, func() *value {
		items := make([]item, 100)
		items[3].Inner.Name = "third"
		bytes, m, box := []byte("0123456789"), map[string]int{"a": 1}, any(wide{names: [5]string{"boxed"}})
		v := &value{
			&items[3].Inner.Name, &items[3].Codes[2], items[3].Codes[1:], &items[3], items[2:], items[:5], (*[2]item)(items[3:]),
			bytes[:7], bytes[3:], m, m, box, box, nil,
		}
		v.Self = v
		return v
	}, func(t *testing.T, v *value) {
		data := func(box *any) unsafe.Pointer { return (*[2]unsafe.Pointer)(unsafe.Pointer(box))[1] }
		for what, same := range map[string]bool{
			"a field":           v.Name == &v.Third.Inner.Name && *v.Name == "third",
			"an array's number": [2]*int16{v.Code, v.Code} == [2]*int16{&v.Third.Codes[2], &v.Codes[1]},
			"an element":        [3]*item{v.Third, v.Third, v.Third} == [3]*item{&v.Tail[1], &v.Head[3], &v.Pair[0]},
			"bytes":             &v.Bytes[3] == &v.Part[0] && string(v.Part) == "3456789",
			"a map":             reflect.ValueOf(v.M).Pointer() == reflect.ValueOf(v.Same).Pointer(),
			"a box":             data(&v.Box) == data(&v.Again),
			"a cycle":           v.Self == v,
		} {
			if !same {
				t.Errorf("%s is no longer shared", what)
			}
		}
	})
}

func TestCyclesThroughMapsSlicesAndInterfaces(t *testing.T) {
	everyWay(t, Options{}, func() map[string]any {
		m, s := map[string]any{}, make([]any, 2)
		m["m"], m["s"], s[0], s[1] = m, s, s, m
		return m
	}, func(t *testing.T, m map[string]any) {
		s := m["s"].([]any)
		if reflect.ValueOf(m["m"]).Pointer() != reflect.ValueOf(m).Pointer() || &s[0].([]any)[0] != &s[0] || len(s[1].(map[string]any)) != 2 {
			t.Error("a cycle is broken")
		}
	})
}

func TestDeepChains(t *testing.T) {
	type link struct {
		Next *link
		Box  any
	}
	pointers, boxes := sized(2_000_000, 5000), sized(20_000, 2000)
	var head *link
	for range pointers {
		head = &link{Next: head}
	}
	for range boxes {
		head.Box = wide{next: head.Box}
	}
	defer debug.SetMaxStack(debug.SetMaxStack(256 << 10))
	head = mustCopy(t, head, Options{})
	for name, l := range map[string]*link{"frozen": head, "thawed": Thaw(head), "loaded": reloaded(t, head, Options{})} {
		n := 0
		for box := l.Box; box != nil; box = box.(wide).next {
			n++
		}
		for ; l != nil; l = l.Next {
			n++
		}
		if n != pointers+boxes {
			t.Errorf("the %s chain has %d links", name, n)
		}
	}
}

func TestSharedMemoryIsCopiedOnce(t *testing.T) {
	needImages(t)
	n := sized(50_000, 2000)
	numbers, text := make([]*int, n), strings.Repeat("0123456789", n)
	var v struct {
		Tails   [][]*int
		Strings []string
		Doubled any
	}
	for i := range n { // each of these is as long as all
		v.Tails, v.Strings = append(v.Tails, numbers[n-1-i:]), append(v.Strings, text[:10*i])
	}
	for range 100 {
		v.Doubled = [2]any{v.Doubled, v.Doubled}
	}
	var report Report
	mustCopy(t, v, Options{Report: &report, Debug: checked.Debug})
	if most := int64(n * (24 + 16 + 8 + 10) * 11 / 10); report.ImageBytes == 0 || report.ImageBytes > most+256<<10 {
		t.Errorf("the image has %d bytes, want at most about %d", report.ImageBytes, most)
	}
}

func TestAppendCopies(t *testing.T) {
	everyWay(t, Options{}, func() [][]int {
		all := []int{1, 2, 3, 4}
		return [][]int{all[:2], all[2:], all[:0]}
	}, func(t *testing.T, v [][]int) {
		if longer, one := append(v[0], 9), append(v[2], 8); v[1][0] != 3 || v[0][0] != 1 || longer[2] != 9 || one[0] != 8 { //nolint:gocritic // that is the point
			t.Errorf("append changed %v", v)
		}
	})
}

func TestThawedValuesCanBeChanged(t *testing.T) {
	frozen := mustCopy(t, newCatalogue(100), checked)
	c := Thaw(frozen)
	p := c.BySKU["SKU-00000007"]
	p.Title, p.Tags[0], p.Attributes["new"] = fmt.Sprint("new ", 1), fmt.Sprint("new ", 2), fmt.Sprint("new ", 3)
	collect()
	if p := c.Products[7]; p.Title+p.Tags[0]+p.Attributes["new"] != "new 1new 2new 3" || !reflect.DeepEqual(frozen, newCatalogue(100)) {
		t.Errorf("got %+v", p)
	}
}

func TestThawLeavesAnArena(t *testing.T) {
	heap := malloc.NewHeap(malloc.Options{})
	a := arena.NewArena(arena.Options{Backing: heap})
	p := arena.New[product](a)
	p.Title, p.Tags, p.Brand = a.CloneString("a title"), arena.MakeSlice[string](a, 2, 2), arena.New[brand](a)
	p.Tags[1], p.Brand.Name = a.CloneString("a tag"), a.CloneString("a brand")
	thawed := Thaw(p)
	if err := errors.Join(a.Close(), heap.Close()); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	if want := (&product{Title: "a title", Tags: []string{"", "a tag"}, Brand: &brand{"a brand"}}); !reflect.DeepEqual(thawed, want) {
		t.Errorf("got %+v", thawed)
	}
}

func TestBytesSeenAsAStringAndAsNumbers(t *testing.T) {
	type views struct {
		Bytes  []byte
		Text   string
		Number *uint64
	}
	inMemory(t, Options{}, func() views {
		numbers := []uint64{0, 42, 0x6161616161616161}
		b := unsafe.Slice((*byte)(unsafe.Pointer(&numbers[0])), 24)
		return views{b[3:21], unsafe.String(&b[16], 8), &numbers[1]}
	}, func(t *testing.T, v views) {
		if *v.Number != 42 || v.Text != "aaaaaaaa" || uintptr(unsafe.Pointer(v.Number))%8 != 0 || unsafe.Pointer(v.Number) != unsafe.Pointer(&v.Bytes[5]) {
			t.Errorf("got %v", v)
		}
	})
}

func TestPointersSeenAsBytesAreRefused(t *testing.T) {
	b := new(new(1))
	v := struct {
		Bytes  []byte
		Number **int
	}{unsafe.Slice((*byte)(unsafe.Pointer(b)), unsafe.Sizeof(*b)), b}
	if _, err := Copy(v, checked); !errors.Is(err, memyard.ErrInvalidArgument) {
		t.Errorf("got error %v", err)
	}
}
