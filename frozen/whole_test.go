package frozen

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"hash/crc32"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/testkit"
)

// These tests check that nothing is silently lost, cut or shared.

func TestOptionalBytesAreCopied(t *testing.T) {
	type review struct {
		Stars *uint8
		More  []*uint8
	}
	a := arena.NewArena(arena.Options{})
	defer a.Close()
	r := review{arena.New[uint8](a), []*uint8{arena.New[uint8](a)}}
	*r.Stars, *r.More[0] = 5, 4
	thawed, frozen := Thaw(r), mustCopy(t, r, Options{})
	a.Reset()
	a.CloneString("not stars")
	if *Thaw(frozen).Stars = 1; *thawed.Stars != 5 || *thawed.More[0] != 4 || *frozen.Stars != 5 {
		t.Errorf("got %d and %d", *thawed.Stars, *frozen.Stars)
	}
}

func TestPointersThatStartBuffersAreKeptAndNotSaved(t *testing.T) {
	type _Ctype_char int8 //nolint:revive // as cgo names it
	type value struct {
		Text  *_Ctype_char
		bytes *byte
		argv  []*byte
		Table *crc32.Table
	}
	chars, bytes := make([]_Ctype_char, 8), make([]byte, 8)
	want := value{&chars[0], &bytes[0], []*byte{&bytes[1]}, crc32.MakeTable(0x1234)}
	inMemory(t, Options{}, func() *value { return new(want) }, func(t *testing.T, v *value) {
		if v.Text != want.Text || v.bytes != want.bytes || v.argv[0] != want.argv[0] || v.Table != want.Table {
			t.Error("one was cut to its first element")
		}
	})
	for _, v := range []value{{Text: want.Text}, {bytes: want.bytes}, {argv: want.argv}} {
		testkit.WantError(t, Save(filepath.Join(t.TempDir(), "file"), v), memyard.ErrInvalidArgument, "the size of what it points to is not known")
	}
}

func TestASyntaxTreeBesideItsTypes(t *testing.T) {
	type checked struct {
		File *ast.File
		Info *types.Info
	}
	inMemory(t, Options{}, func() checked {
		positions := token.NewFileSet()
		tree, _ := parser.ParseFile(positions, "p.go", "package p\n\nvar a = 1 + 2\nvar b = a\n", 0)
		info := &types.Info{Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}, Types: map[ast.Expr]types.TypeAndValue{}}
		if _, err := new(types.Config).Check("p", positions, []*ast.File{tree}, info); err != nil {
			t.Fatal(err)
		}
		return checked{tree, info}
	}, func(t *testing.T, v checked) {
		spec := func(i int) *ast.ValueSpec { return v.File.Decls[i].(*ast.GenDecl).Specs[0].(*ast.ValueSpec) }
		a := v.Info.ObjectOf(spec(0).Names[0])
		if a == nil || v.Info.ObjectOf(spec(1).Values[0].(*ast.Ident)) != a || v.Info.Types[spec(0).Values[0]].Value.String() != "3" ||
			a.Type() != types.Typ[types.Int] || v.Info.InitOrder[0].Rhs != spec(0).Values[0] {
			t.Error("the types no longer describe the tree")
		}
	})
}

func TestAWeakPointerFollowsItsTarget(t *testing.T) {
	type family struct {
		Parent weak.Pointer[family]
		Kids   []*family
	}
	type value struct {
		Early weak.Pointer[family] // is met before any strong pointer
		Root  *family
	}
	inMemory(t, Options{}, func() value {
		root := &family{}
		root.Kids = []*family{{Parent: weak.Make(root)}}
		return value{weak.Make(root), root}
	}, func(t *testing.T, v value) {
		if v.Root.Kids[0].Parent.Value() != v.Root || v.Early != weak.Make(v.Root) {
			t.Error("it does not lead to the copy")
		}
	})
}

func TestWhatRefersIntoADroppedFieldKeepsItsContents(t *testing.T) {
	type message struct {
		Body   []byte
		Tail   []byte
		Brands []*brand
		inline [16]byte  `memyard:"drop"`
		few    [2]*brand `memyard:"drop"`
	}
	everyWay(t, Options{}, func() []message {
		all := make([]message, 2)
		m := &all[1]
		m.Body, m.few[0] = append(m.inline[:0], "hello"...), &brand{"b"}
		m.Tail, m.Brands = m.Body[3:], m.few[:1]
		return all
	}, func(t *testing.T, all []message) {
		if m := &all[1]; string(m.Body) != "hello" || &m.Tail[0] != &m.Body[3] || m.Brands[0].Name != "b" || m.inline != [16]byte{} || m.few[0] != nil {
			t.Errorf("got %+v", m)
		}
	})
}

func TestKeysThatAFileCannotTellApartAreAllKept(t *testing.T) {
	type visit struct {
		at [1]time.Time
		by string
	}
	type value struct {
		Times  map[time.Time]*int
		Visits map[visit]int
		Any    map[any]int
	}
	for _, n := range []int{4, 1000} {
		everyWay(t, Options{}, func() value {
			v := value{map[time.Time]*int{}, map[visit]int{}, map[any]int{}}
			for i := range n { // each has a Location of its own
				at, _ := time.Parse(time.RFC3339, "2020-01-01T00:00:00+05:30")
				v.Times[at], v.Visits[visit{[1]time.Time{at}, "x"}], v.Any[at] = &i, i, i
			}
			return v
		}, func(t *testing.T, v value) {
			v = Thaw(v)
			collect()
			sum := 0
			for at, i := range v.Times {
				if sum += *i; v.Times[at] != i || at.Format(time.RFC3339) != "2020-01-01T00:00:00+05:30" {
					t.Fatalf("got %v", at)
				}
			}
			if sum != n*(n-1)/2 || len(v.Visits) != n || len(v.Any) != n {
				t.Errorf("%d, %d and %d of %d entries are left", len(v.Times), len(v.Visits), len(v.Any), n)
			}
		})
	}
}

func TestKeysThatBecomeEqualAreRefused(t *testing.T) {
	type key struct {
		N int `memyard:"drop"`
	}
	for _, n := range []int{2, 100, 3000} {
		m := map[any]bool{}
		for i := range n {
			m[key{i}] = true
		}
		if got := refusal(m, Options{}); !strings.Contains(got, "keys that are equal") {
			t.Errorf("got %q", got)
		}
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { Thaw(m) })
	}
}

type (
	numberedKey struct{ Kept, ByRule int }
	taggedKey   struct {
		Kept int
		N    int `memyard:"drop"`
	}
	lockKey struct{ Locks [1]sync.Mutex }
	marker  struct{}
)

// With purego there is no list of the program's types.
func init() {
	Register[numberedKey]()
	Register[taggedKey]()
	Register[*taggedKey]()
	Register[*scratch]()
}

func TestSaveRefusesKeysThatWouldBeLoadedAsOne(t *testing.T) {
	type holder struct {
		Markers map[*marker]int
		Locks   map[lockKey]int
		Any     map[any]int
	}
	markers := new(struct {
		a marker
		_ int
		b marker
		_ int
	})
	held, locks := make([]lockKey, 1), map[lockKey]int{{}: 1}
	held[0].Locks[0].Lock()
	reflect.ValueOf(locks).SetMapIndex(reflect.ValueOf(held).Index(0), reflect.ValueOf(2))
	rules := []Rule{Drop(TypeName[numberedKey]() + ".ByRule"), Drop(TypeName[brand]())}
	for _, c := range []struct {
		field string
		value holder
	}{
		{".Markers", holder{Markers: map[*marker]int{&markers.a: 1, &markers.b: 2}}},
		{".Locks", holder{Locks: locks}},
		{".Any", holder{Any: map[any]int{&markers.a: 1, &markers.b: 2}}},
		{".Any", holder{Any: map[any]int{taggedKey{N: 0}: 1, taggedKey{N: 1}: 2}}},
		{".Any", holder{Any: map[any]int{numberedKey{ByRule: 1}: 1, numberedKey{ByRule: 2}: 2}}},
		{".Any", holder{Any: map[any]int{[1]pair{{A: taggedKey{N: 1}}}: 1, [1]pair{{A: taggedKey{N: 2}}}: 2}}},
		{".Any", holder{Any: map[any]int{brand{"a"}: 1, nil: 2}}},
	} {
		err := SaveWith(filepath.Join(t.TempDir(), "file"), c.value, rules...)
		testkit.WantError(t, err, memyard.ErrInvalidArgument, c.field+" has keys that are equal")
	}
	apart := holder{
		Markers: map[*marker]int{&markers.a: 1, nil: 2},
		Any:     map[any]int{taggedKey{1, 1}: 1, taggedKey{2, 1}: 2, numberedKey{1, 1}: 3, brand{"a"}: 4, &taggedKey{N: 1}: 5, &taggedKey{N: 2}: 6},
	}
	if got := reloaded(t, apart, Options{Rules: rules}); len(got.Markers) != 2 || len(got.Any) != 6 || got.Any[taggedKey{Kept: 2}] != 2 {
		t.Errorf("got %v", got)
	}
}

func TestANamedSingletonMayHaveNoSize(t *testing.T) {
	markers := new(struct {
		a marker
		_ int
		b marker
		_ int
	})
	a, b := &markers.a, &markers.b
	RegisterSingleton(fmt.Sprintf("marker %p", a), a)
	RegisterSingleton(fmt.Sprintf("marker %p", b), b)
	build := func() map[*marker]any { return map[*marker]any{a: b, b: a} }
	everyWay(t, Options{}, build, func(t *testing.T, m map[*marker]any) {
		if m[a] != any(b) || m[b] != any(a) {
			t.Errorf("got %v", m)
		}
	})
}

func TestAChainOfPointersIntoDroppedFields(t *testing.T) {
	type chain struct {
		Cells []cell[lower]
		First any
	}
	const length = 300
	build := func() (c chain) {
		c.Cells = make([]cell[lower], length)
		for i := range c.Cells {
			c.Cells[i].Scratch.Any, c.First = c.First, &c.Cells[i].Scratch
		}
		return c
	}
	everyWay(t, Options{}, build, func(t *testing.T, c chain) {
		links := 0
		for next := c.First; next != nil; next = next.(*scratch).Any {
			links++
		}
		if links != length || c.Cells[1].Scratch.Any != nil {
			t.Errorf("%d links are left, and a dropped field holds %v", links, c.Cells[1].Scratch.Any)
		}
	})
	c := new(cell[lower])
	if got := refusal([]any{c, &c.Scratch, &c.Scratch.Inner}, Options{}); !strings.Contains(got, "points into both") {
		t.Errorf("got %q", got)
	}
}

func TestASharedBoxThatIsAKeyOnlyAtItsLastUse(t *testing.T) {
	merged := mustCopy(t, []*brand{{"a"}, {"a"}}, Options{MergePointers: true})[0]
	key := any(pair{A: merged})
	got := Thaw([]any{key, key, map[any]bool{key: true}, merged})
	if !got[2].(map[any]bool)[pair{A: got[3]}] {
		t.Error("the lookup misses")
	}
}
