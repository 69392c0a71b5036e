package frozen

import (
	"image"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// A library stands for a type whose source its user cannot tag.
type (
	library[T any] struct {
		items   []T
		less    lessFunc[T]
		owner   *brand
		scratch struct {
			n     int
			lines [2][]string
		}
		extras []any
	}
	lessFunc[T any] func(a, b T) bool
	unnameable      struct{ A int }
)

const libraryName = "github.com/memyard/memyard/frozen.library"

func newLibrary(owner *brand) *library[int] {
	l := &library[int]{items: []int{3, 1, 2}, owner: owner, extras: []any{1, unnameable{2}, &unnameable{3}}}
	l.scratch.n, l.scratch.lines[1] = 5, []string{"x"}
	return l
}

func TestDropByFieldAndByType(t *testing.T) {
	o := Options{Rules: []Rule{Drop(libraryName + ".scratch"), Drop(TypeName[unnameable]()), Drop("example.com/absent.Type")}}
	everyWay(t, o, func() *library[int] { return newLibrary(&brand{"b"}) }, func(t *testing.T, l *library[int]) {
		if want := (&library[int]{items: []int{3, 1, 2}, owner: &brand{"b"}, extras: []any{1, nil, nil}}); !equal(l, want) {
			t.Errorf("got %+v", l)
		}
	})
	// The rules are no part of the file's type.
	if l, err := Load[*library[int]](mustSave(t, newLibrary(nil), o.Rules...), Options{}); err != nil || l.scratch.n != 0 || len(l.items) != 3 {
		t.Errorf("got %+v, %v", l, err)
	}
}

func TestKeepByFieldAndByType(t *testing.T) {
	owner := &brand{"b"}
	for _, rule := range []Rule{Keep(libraryName + ".owner"), Keep(TypeName[brand]()), Keep(TypeName[*brand]())} {
		inMemory(t, Options{Rules: []Rule{rule}}, func() *library[int] { return newLibrary(owner) }, func(t *testing.T, l *library[int]) {
			if l.owner != owner {
				t.Error("it was copied")
			}
		})
		err := SaveWith(filepath.Join(t.TempDir(), "file"), newLibrary(owner), rule)
		testkit.WantError(t, err, memyard.ErrInvalidArgument, ".owner cannot be saved")
	}
}

type label struct{ Text, Upper string }

func TestPrepare(t *testing.T) {
	type value struct {
		Library *library[int]
		Labels  [1][]label
		ByName  map[label]label
		Boxes   []any
	}
	Register[label]()
	o := Options{Rules: []Rule{
		PrepareField(libraryName+".items", func(items *[]int) { *items = slices.Sorted(slices.Values(*items)) }),
		Prepare(func(l *label) { l.Upper = strings.ToUpper(l.Text) }),
		Drop(TypeName[unnameable]()),
	}}
	everyWay(t, o, func() value {
		return value{newLibrary(nil), [1][]label{{{Text: "a"}}}, map[label]label{{Text: "k"}: {Text: "b"}}, []any{label{Text: "c"}, label{Text: strings.Clone("d")}}}
	}, func(t *testing.T, v value) {
		got := v.Labels[0][0].Upper + v.ByName[label{Text: "k"}].Upper + v.Boxes[0].(label).Upper + v.Boxes[1].(label).Upper
		if got != "ABCD" || !slices.IsSorted(v.Library.items) {
			t.Errorf("got %+v", v)
		}
	})
}

func TestTheAdviceOfSaveLeadsToAValueThatWorks(t *testing.T) {
	less := func(a, b int) bool { return a < b }
	l, path := newLibrary(nil), filepath.Join(t.TempDir(), "file")
	l.less, l.extras = less, []any{1, image.Point{}}
	var rules []Rule
	for err := Save(path, l); err != nil && len(rules) < 5; err = SaveWith(path, l, rules...) {
		testkit.WantError(t, err, memyard.ErrInvalidArgument, "")
		if advice := regexp.MustCompile(`frozen\.(Supply|Drop)\("([^"]*)"`).FindStringSubmatch(err.Error()); advice[1] == "Supply" {
			rules = append(rules, Supply(advice[2], less))
		} else {
			rules = append(rules, Drop(advice[2]))
		}
	}
	everyWay(t, Options{Rules: rules}, func() *library[int] { return l }, func(t *testing.T, l *library[int]) {
		if !l.less(l.items[1], l.items[0]) {
			t.Error("the function is another")
		}
	})
}

func TestReport(t *testing.T) {
	needMapsInImages(t)
	type hook struct{ Run func() int }
	type value struct {
		Hooks []*hook
		Texts []string
	}
	n := 7
	v := &value{[]*hook{{func() int { return n }}, {}}, []string{strings.Repeat("x", 2<<20), strings.Repeat("x", 2<<20)}}
	var report Report
	mustCopy(t, v, Options{Report: &report})
	const word = int64(xunsafe.WordSize)
	want := []Remainder{
		{"*frozen.value", 1, "it leads to a frozen.hook that is ordinary", 6 * word},
		{"*frozen.value.Hooks[0]", 2, "*frozen.value.Hooks[0].Run is kept, and might come to point back at it", 16},
		{"*frozen.value.Hooks", 1, "it leads to a frozen.hook that is ordinary", 2 * word},
		{"*frozen.value.Hooks[0].Run", 1, "it means something by its address", 0},
	}
	if !slices.Equal(report.Ordinary, want) || report.OrdinaryBytes != 8*word+16 || report.OriginalBytes>>20 != 4 || report.CopyBytes>>20 != 2 ||
		report.CopyBytes != report.ImageBytes+report.OrdinaryBytes || report.Largest[0] != (Share{"*frozen.value.Texts[0]", 2 << 20}) {
		t.Errorf("got %v", report)
	}
}

// A parser may decode a string in the bytes that it cut from its input, when it is first read.
func TestAMutableStringHasBytesOfItsOwn(t *testing.T) {
	type token struct{ text, kind string }
	build := func() (tokens []token) {
		for i := range 100 {
			text := strings.Repeat("a", 1+i%2*50)
			tokens = append(tokens, token{strings.Clone(text), text})
		}
		return tokens
	}
	everyWay(t, Options{Rules: []Rule{Mutable(TypeName[token]() + ".text")}}, build, func(t *testing.T, tokens []token) {
		for i, token := range tokens {
			if token.text[0] != 'a' || token.kind[0] != 'a' {
				t.Fatalf("decoding the earlier tokens made %v of token %d", token, i)
			}
			*unsafe.StringData(token.text) = 'b'
		}
	})
}
