package frozen

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"hash/crc32"
	"path/filepath"
	"strings"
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
