package codec

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/url"
	"reflect"
	"testing"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

// A knot can share in every way: whole, by an element, by a field and through an interface.
type knot struct {
	ID     int
	Inner  inner
	Grid   [2][2]inner
	Next   *knot
	Knots  []knot
	Number *int
	Part   *inner
	Parts  []inner
	Row    *[2]inner
	Cells  []int
	Named  map[int]*knot
	Any    any
}

type inner struct {
	Cells [3]int
	Flag  bool
	Text  string
}

// tangle returns a knot whose references lead at random into a few arrays and maps.
func tangle(r *rand.Rand) *knot {
	arrays := [][]knot{make([]knot, 1+r.IntN(4)), make([]knot, 1), make([]knot, 1+r.IntN(3))}
	maps := []map[int]*knot{{}, {}}
	cut := func(n int) (from, to int) { from = r.IntN(n); return from, from + 1 + r.IntN(n-from) }
	someKnot := func() *knot { a := arrays[r.IntN(len(arrays))]; return &a[r.IntN(len(a))] }
	someInner := func() *inner { return []*inner{&someKnot().Inner, &someKnot().Grid[r.IntN(2)][r.IntN(2)]}[r.IntN(2)] }
	link := func(k *knot) {
		switch r.IntN(8) {
		case 0:
			k.Next = someKnot()
		case 1:
			a := arrays[r.IntN(len(arrays))]
			from, to := cut(len(a))
			k.Knots = a[from:to]
		case 2:
			k.Number = []*int{&someKnot().ID, &someInner().Cells[r.IntN(3)]}[r.IntN(2)]
		case 3:
			k.Part = someInner()
		case 4:
			from, to := cut(2)
			k.Parts = someKnot().Grid[r.IntN(2)][from:to]
		case 5:
			k.Row = &someKnot().Grid[r.IntN(2)]
		case 6:
			from, to := cut(3)
			k.Cells = someInner().Cells[from:to]
		default:
			k.Named = maps[r.IntN(2)]
		}
	}
	for range r.IntN(40) {
		k := someKnot()
		switch k.ID, someInner().Cells[r.IntN(3)], someInner().Text = r.Int(), r.Int(), fmt.Sprint(r.Int()); r.IntN(6) {
		case 0:
			var boxed knot
			link(&boxed)
			k.Any = []any{boxed, someKnot(), someInner(), maps[0], []any{&someKnot().ID}}[r.IntN(5)]
		case 1:
			maps[0][r.IntN(3)] = someKnot()
		default:
			link(k)
		}
	}
	root := new(knot)
	for range 6 {
		link(root)
	}
	return root
}

// A pairing is the model: two values share alike if their numbers and maps pair off one to one.
type pairing struct {
	forth, back map[unsafe.Pointer]unsafe.Pointer
	seen        map[[3]any]bool
}

func sharesAlike(a, b any) bool {
	p := pairing{map[unsafe.Pointer]unsafe.Pointer{}, map[unsafe.Pointer]unsafe.Pointer{}, map[[3]any]bool{}}
	return reflect.DeepEqual(a, b) && p.walk(reflect.ValueOf(a), reflect.ValueOf(b))
}

func (p pairing) pair(a, b unsafe.Pointer) bool {
	if p.forth[a] == nil && p.back[b] == nil {
		p.forth[a], p.back[b] = b, a
	}
	return p.forth[a] == b
}

func (p pairing) walk(a, b reflect.Value) (ok bool) {
	if a.CanAddr() {
		key := [3]any{a.UnsafeAddr(), b.UnsafeAddr(), a.Type()}
		if p.seen[key] {
			return true
		}
		p.seen[key] = true
	}
	ok = true
	switch a.Kind() {
	case reflect.Int:
		return !a.CanAddr() || p.pair(a.Addr().UnsafePointer(), b.Addr().UnsafePointer())
	case reflect.Pointer, reflect.Interface:
		return a.IsNil() || p.walk(a.Elem(), b.Elem())
	case reflect.Struct:
		for i := range a.NumField() {
			ok = ok && p.walk(a.Field(i), b.Field(i))
		}
	case reflect.Array, reflect.Slice:
		for i := range a.Len() {
			ok = ok && p.walk(a.Index(i), b.Index(i))
		}
	case reflect.Map:
		ok = a.IsNil() || p.pair(a.UnsafePointer(), b.UnsafePointer())
		for key, elem := range a.Seq2() {
			ok = ok && p.walk(elem, b.MapIndex(key))
		}
	}
	return ok
}

// throughAFile returns v as another container would have it.
func throughAFile[T any](c *Values[T], stored []byte) T {
	other := valuesOf[T]()
	return must(other.Decode(must(other.FromFile(nil, c.ToFile(nil, stored), must(other.ReadTypes(c.ListTypes()))))))
}

func TestWhatAValueSharesIsKept(t *testing.T) {
	c := valuesOf[*knot]()
	for seed := range 1500 {
		r := seeded(seed)
		want := tangle(r)
		encoding := must(c.Append([]byte("before"), &want, noLimit))[len("before"):]
		if !sharesAlike(want, must(decodeIn(c, []Memory{nil, heapMemory{}}[seed%2], encoding))) || seed%8 == 0 && !sharesAlike(want, throughAFile(c, encoding)) {
			t.Fatalf("seed %d: the value differs, or shares differently", seed)
		}
		for range 8 {
			decodeDamaged(r, &c.compiled, c.types, encoding)
		}
	}
}

func wantSharing[T any](t *testing.T, v T) {
	t.Helper()
	if !sharesAlike(v, roundTrip(v)) {
		t.Errorf("a %T shares differently", v)
	}
}

// These have no recursion and no interface, so only their types' analysis has them watched.
func TestBoundedTypesKeepWhatTheyShare(t *testing.T) {
	type cells []int
	part, m, numbers := new(inner), map[int]int{}, make([]int, 9)
	wantSharing(t, struct{ A, B *inner }{part, part})
	wantSharing(t, [2]*inner{part, part})
	wantSharing(t, []*inner{part, part})
	wantSharing(t, map[int]*inner{1: part, 2: part})
	wantSharing(t, struct{ A, B map[int]int }{m, m})
	wantSharing(t, struct {
		A []int
		B cells
		C *[2]int
	}{numbers[:5], numbers[3:], (*[2]int)(numbers[7:])})
	wantSharing(t, struct {
		A []int
		B *inner
	}{part.Cells[1:], part})
	wantSharing(t, struct {
		A *[1]inner
		B *int
	}{(*[1]inner)(unsafe.Slice(part, 1)), &part.Cells[2]})
}

func TestTypesThatCannotShareAreNotWatched(t *testing.T) {
	type optional struct {
		Names []string
		Sizes []int64
		Part  *inner
		Tags  map[string]string
		Ratio *float32
	}
	if valuesOf[login]().mayShare || valuesOf[optional]().mayShare || valuesOf[*optional]().mayShare {
		t.Error("a type that cannot share is watched")
	}
}

func TestASliceOfADroppedFieldStandsAlone(t *testing.T) {
	type message struct {
		inline     [8]byte `memyard:"drop"`
		Body, Head []byte
	}
	m := &message{inline: [8]byte{'h', 'e', 'l', 'l', 'o'}}
	m.Body, m.Head = m.inline[:5], m.inline[:2]
	got := must(valuesOf[message]().Decode(must(valuesOf[message]().Append(nil, m, noLimit))))
	for _, got := range []*message{roundTrip(m), &got} {
		if got.Head[0] = 'j'; string(got.Body) != "jello" || got.inline != [8]byte{} {
			t.Errorf("got %+v", got)
		}
	}
}

func TestSharingThatCannotBeKeptIsRefused(t *testing.T) {
	type site struct {
		URL  *url.URL
		Host *string
		Any  any
	}
	u := new(url.URL)
	testkit.WantError(t, errorOf(valuesOf[site]().Append(nil, &site{URL: u, Host: &u.Host}, noLimit)), memyard.ErrInvalidArgument, "site.Host and codec.site.URL share")
	words := make([]uint32, 2)
	views := []any{words, unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8)}
	testkit.WantError(t, errorOf(valuesOf[[]any]().Append(nil, &views, noLimit)), memyard.ErrInvalidArgument, "unrelated types")
	type cursor struct {
		Cells [3]int
		At    *int
	}
	itself := new(cursor)
	itself.At = &itself.Cells[1]
	testkit.WantError(t, errorOf(valuesOf[cursor]().Append(nil, itself, noLimit)), memyard.ErrInvalidArgument, "cursor.At points into the value itself")
	wantSharing(t, itself)
}

func wantRefusedInside[Whole, Part any](t *testing.T, whole *Whole, part *Part) {
	t.Helper()
	type both struct {
		Whole *Whole
		Part  *Part
	}
	testkit.WantError(t, errorOf(valuesOf[both]().Append(nil, &both{whole, part}, noLimit)), memyard.ErrInvalidArgument, "inside a type of the standard library")
	wantSharing(t, both{whole, new(Part)})
}

// These have no recursion and no interface, so only their types' analysis has them watched.
func TestAPointerIntoAStandardTypeIsNotSplit(t *testing.T) {
	type address url.URL
	type site struct {
		ID    int
		Links [2]url.URL
		Home  address
	}
	u, s, ratio := new(url.URL), new(site), big.NewRat(2, 3)
	wantRefusedInside(t, u, &u.Host)
	wantRefusedInside(t, u, &u.ForceQuery)
	wantRefusedInside(t, u, &u.User)
	wantRefusedInside(t, s, &s.Links[1].Path)
	wantRefusedInside(t, s, &s.Home.Path)
	wantRefusedInside(t, ratio, ratio.Num())
}

func TestCyclesAreKept(t *testing.T) {
	type nest []nest
	l, itself, tree := &link{Load: make([]byte, 100_000)}, make(nest, 1), map[string]any{}
	l.Next, l.Named, itself[0], tree["self"] = l, map[int]*link{0: l, 1: {}, 2: l}, itself, tree
	size := allocated(func() {
		got, nested, loop := roundTrip(l), roundTrip(itself), roundTrip(tree)
		if loop["new"] = 1; got.Next != got || got.Named[2] != got || &nested[0][0] != &nested[0] || len(loop["self"].(map[string]any)) != 2 {
			t.Error("a cycle is gone")
		}
	})
	if size > 4<<20 {
		t.Errorf("that took %d bytes", size)
	}
}

func TestEncodingStopsAtTheLimit(t *testing.T) {
	type pair struct{ A, B any }
	const limit = 1 << 16
	var boxes any
	for range 40 {
		boxes = pair{boxes, boxes}
	}
	text, texts, byName, windows := string(make([]byte, 1000)), make([]string, 10_000), map[string]string{}, make([][]*int, 3000)
	for i := range texts {
		texts[i], byName[fmt.Sprint(i)] = text, text
	}
	pointers := make([]*int, 6000)
	for i := range windows {
		windows[i] = pointers[i:][:3000]
	}
	c := valuesOf[any]()
	c.NeverSaved() // so that pair needs no name
	for _, v := range []any{boxes, texts, byName, windows, make([]byte, 100*limit), make([]struct{}, 100*limit), make([]bool, 100*limit), make([]*int, 100*limit)} {
		var dst []byte
		var err error
		_ = must(c.Append(nil, new(reflect.Zero(reflect.TypeOf(v)).Interface()), noLimit)) // the first of a type costs more
		size := allocated(func() { dst, err = c.Append([]byte("before"), &v, limit) })
		if testkit.WantError(t, err, ErrOverLimit, ""); string(dst) != "before" || size > 40*limit {
			t.Errorf("a %T allocated %d bytes, and left %d", v, size, len(dst))
		}
	}
}
