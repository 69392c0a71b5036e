package codec

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"go/token"
	"image"
	"image/color"
	"io"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/typenames"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/internal/testkit/randtype"
)

type (
	shaper interface{ area() int }
	square struct{ Side int }
	circle struct{ Radius *int } // an interface holds it directly
	hollow struct{}
	holder struct {
		Shapes []shaper
		Any    any
		ByAny  map[any]shaper
	}
)

func (s square) area() int { return s.Side * s.Side }
func (c circle) area() int { return 3 * *c.Radius * *c.Radius }
func (hollow) area() int   { return 0 }

func init() {
	for _, t := range []reflect.Type{
		reflect.TypeFor[holder](), reflect.TypeFor[square](), reflect.TypeFor[circle](), reflect.TypeFor[hollow](), reflect.TypeFor[knot](),
	} {
		check(typenames.Register(t, typenames.Of(t))) // which a build without the linker's list needs
	}
}

func someHolder() holder {
	return holder{
		Shapes: []shaper{square{2}, &square{3}, circle{new(1)}, hollow{}, nil, (*square)(nil)},
		ByAny:  map[any]shaper{nil: nil, 1: square{1}, int64(1): nil, "1": hollow{}, [1]any{square{}}: nil, netip.Addr{}: nil},
		Any: []any{
			nil, true, "", "text", 1.5, -1, int64(-1 << 40), uint8(7), float32(2), 1i, []any(nil), []any{}, map[string]any(nil), map[string]any{"a": []any{nil}},
			[]byte("bytes"), []string{"a"}, map[string][]int{"a": {1}}, [2]uint16{1, 2}, new("text"), time.Second, time.Unix(1, 2).UTC(),
			json.Number("1e3"), json.RawMessage("{}"), big.NewInt(9), netip.MustParsePrefix("10.0.0.0/8"), time.UTC,
		},
	}
}

func TestInterfacesKeepTheirTypes(t *testing.T) {
	c, want := valuesOf[holder](), someHolder()
	encoding := must(c.Append(nil, &want, noLimit))
	for _, got := range []holder{must(c.Decode(encoding)), must(decodeIn(c, heapMemory{}, encoding)), throughAFile(c, encoding)} {
		if !reflect.DeepEqual(got, want) || got.Shapes[0] != want.Shapes[0] || got.Shapes[1].area()+got.Shapes[2].area() != 12 {
			t.Errorf("got %#v", got)
		}
	}
	for seed := range 3000 {
		decodeDamaged(seeded(seed), &c.compiled, c.types, encoding)
	}
}

func randomTree(r *rand.Rand, depth int) any {
	switch n := r.IntN(4); r.IntN(min(depth, 3) + 1) {
	case 0:
		return []any{nil, r.IntN(2) == 0, r.Float64(), r.Int(), r.Int64(), fmt.Sprint(r.Int())}[r.IntN(6)]
	case 1:
		return randtype.Value(r, randtype.Type(r, 1)).Interface()
	case 2:
		list := make([]any, n)
		for i := range list {
			list[i] = randomTree(r, depth-1)
		}
		return list
	default:
		object := map[string]any{}
		for range n {
			object[fmt.Sprint(r.IntN(9))] = randomTree(r, depth-1)
		}
		return object
	}
}

func TestGoroutinesMeetNewTypesTogether(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	c := valuesOf[any]()
	c.NeverSaved()
	var all sync.WaitGroup
	for worker := range 4 {
		all.Go(func() {
			for seed := range 150 {
				want := randomTree(seeded(seed+worker/2*1000), 4)
				if got := must(c.Decode(must(c.Append(nil, &want, noLimit)))); !reflect.DeepEqual(got, want) {
					t.Errorf("seed %d: got %#v, want %#v", seed, got, want)
				}
			}
		})
	}
	all.Wait()
}

func TestWhatAnInterfaceCannotHold(t *testing.T) {
	type start *byte
	c := valuesOf[holder]()
	for text, v := range map[string]any{
		"in codec.holder.Any: invalid argument: cannot store values of type func()": func() {},
		"errors.errorString, whose fields are private":                              io.EOF,
		"does not reach image, which has image.Point; call frozen.Register":         image.Point{},
		"does not reach image, which has map[string][]image.Point":                  map[string][]image.Point{},
		"*byte in an interface may be the start":                                    new(byte),
		"codec.start in an interface may be the start":                              start(new(byte)),
	} {
		dst, err := c.Append([]byte("before"), &holder{Any: v}, noLimit)
		if testkit.WantError(t, err, memyard.ErrInvalidArgument, text); string(dst) != "before" {
			t.Errorf("dst is %q", dst)
		}
	}
	testkit.WantError(t, errorOf(NewKeys[struct{ A any }]()), memyard.ErrInvalidArgument, ".A is the interface")
}

func TestDeepTreesNeedLittleStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	const depth = 50_000
	var tree any
	for i := range depth {
		if tree = []any{tree}; i%2 == 0 {
			tree = map[string]any{"": tree}
		}
	}
	got := 0
	for tree = roundTrip(tree); tree != nil; got++ {
		if object, ok := tree.(map[string]any); ok {
			tree = object[""]
		}
		tree = tree.([]any)[0]
	}
	if got != depth {
		t.Errorf("got %d levels", got)
	}
}

func TestInterfacesInsideEachOtherHaveALimit(t *testing.T) {
	c := valuesOf[any]()
	var boxes any
	for range MostNesting {
		boxes = [1]any{boxes}
	}
	encoding := must(c.Append(nil, &boxes, noLimit))
	if must(c.Decode(encoding)) != boxes {
		t.Error("the value differs")
	}
	testkit.WantError(t, errorOf(c.Append(nil, new(any([1]any{boxes})), noLimit)), memyard.ErrInvalidArgument, "inside each other")
	testkit.WantError(t, errorOf(c.Decode(append([]byte{firstListed}, encoding...))), errMalformed, "")
}

func TestAForgedKeyThatCannotBeHashed(t *testing.T) {
	testkit.WantError(t, errorOf(valuesOf[map[any]bool]().Decode([]byte{2, typeSlice, 1, 1, 0})), errMalformed, "")
}

func TestOneErrorListsTheTypesThatAFileNeeds(t *testing.T) {
	c := valuesOf[holder]()
	plain, shapes := must(c.Append(nil, &holder{Any: 1}, noLimit)), must(c.Append(nil, &holder{Shapes: []shaper{square{}, hollow{}, circle{}}}, noLimit))
	list := bytes.ReplaceAll(bytes.ReplaceAll(bytes.ReplaceAll(c.ListTypes(), []byte("square"), []byte("oblong")), []byte("hollow"), []byte("filled")), []byte("Radius"), []byte("Across"))
	types := must(c.ReadTypes(list))
	_, err := c.FromFile(nil, shapes, types)
	for _, text := range []string{"codec.oblong", "codec.filled", ".Across was saved"} {
		testkit.WantError(t, err, memyard.ErrTypeChanged, text)
	}
	must(c.FromFile(nil, plain, types)) // an entry that needs none of them

	c = valuesOf[holder]()
	must(c.Append(nil, &holder{Any: time.Second}, noLimit))
	testkit.WantError(t, errorOf(c.FromFile(nil, []byte{2, firstListed, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, must(c.ReadTypes(c.ListTypes())))), memyard.ErrTypeChanged, "no codec.shaper now")
}

// FuzzFile covers the list of types, interfaces and shared references.
func TestOneErrorListsTheModulesThatAValueNeeds(t *testing.T) {
	cycle := []any{nil, image.Point{}}
	cycle[0] = cycle
	c := valuesOf[[]any]()
	for _, last := range []any{image.Point{}, cycle} {
		v := []any{color.Gray{}, color.Gray{}, driver.NamedValue{Value: token.Pos(1)}, last}
		dst, err := c.Append([]byte("before"), &v, noLimit)
		for _, module := range []string{"image/color, which has color.Gray;", "database/sql/driver,", "go/token,", "image, which has image.Point;"} {
			testkit.WantError(t, err, memyard.ErrInvalidArgument, "does not reach "+module)
		}
		if string(dst) != "before" || c.types.hasListed() {
			t.Error("the refusal has changed something")
		}
	}
}

func FuzzFile(f *testing.F) {
	for seed := range 8 {
		c := valuesOf[holder]()
		v := []holder{someHolder(), {Any: tangle(seeded(seed))}}[min(seed, 1)]
		encoding := must(c.Append(nil, &v, noLimit))
		f.Add(c.ListTypes(), encoding)
	}
	scope := valuesOf[holder]().types.scope
	f.Fuzz(func(t *testing.T, list, src []byte) {
		c := valuesOf[holder]()
		c.types.scope = scope
		types, err := c.ReadTypes(list)
		if err != nil {
			return
		}
		if stored, err := c.FromFile(nil, src, types); err == nil {
			must(c.Append(nil, new(must(c.Decode(stored))), noLimit))
		} else if errors.Is(err, ErrOverLimit) {
			t.Error(err)
		}
	})
}

func TestJSONTreesAllocateOnlyWhatTheyHold(t *testing.T) {
	c, dst := valuesOf[map[string]any](), make([]byte, 0, 256)
	claims := map[string]any{"sub": "ann", "exp": int64(1 << 40), "admin": true, "level": 3}
	wantAllocations(t, "writing", 0, func() { dst = must(c.Append(dst[:0], &claims, noLimit)) })
	wantAllocations(t, "reading", 5, func() { must(c.Decode(dst)) }) // the text, two for the map and two boxes
}
