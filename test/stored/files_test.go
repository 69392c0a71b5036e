package stored

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/testkit"
	orders "github.com/memyard/memyard/test/stored/testdata/orders/v1"
	users "github.com/memyard/memyard/test/stored/testdata/users/v1"
)

func frozenFile[T any](t *testing.T, v T) (path string) {
	path = filepath.Join(t.TempDir(), "file")
	check(frozen.Save(path, v))
	return path
}

// A sample has each thing that version 2 of the containers' files added.
type sample struct {
	Cart   cart
	Again  map[string]*item
	Tail   []item
	Count  *int
	Self   *sample
	Claims map[string]any
	Deep   any
}

func newSample() *sample {
	lines := []item{{1}, {2}, {3}}
	s := &sample{Cart: cart{Lines: lines[:2], ByName: map[string]*item{"line": &lines[1]}}, Tail: lines[1:], Count: &lines[2].Count}
	s.Again, s.Self = s.Cart.ByName, s
	s.Claims = map[string]any{"all": []any{nil, true, "text", 1.5, -1, int64(2), uint8(3), time.Second, []string{"a"}, item{4}, &s.Cart}}
	for i := range 70 {
		s.Deep = []any{s.Deep, i}
	}
	return s
}

var writeGolden = flag.Bool("write-golden", false, "write the golden files that do not exist")

// Every later release must open these files, on every CPU. They are never rewritten.
func TestGoldenFiles(t *testing.T) {
	for _, kind := range kinds {
		c, path := open[*sample](t, kind, nil), "testdata/sample-v2."+kind
		if _, err := os.Stat(path); *writeGolden && errors.Is(err, fs.ErrNotExist) {
			check(errors.Join(c.Set(1, newSample()), c.Save(path)))
			continue
		}
		check(c.Restore(path))
		s := get(c)
		if !reflect.DeepEqual(s, newSample()) || s.Self != s || s.Again["line"] != &s.Tail[0] || &s.Tail[0] != &s.Cart.Lines[1] ||
			s.Count != &s.Tail[1].Count || s.Claims["all"].([]any)[10] != &s.Cart {
			t.Errorf("%s gave %+v", path, s)
		}
	}
}

func TestTypesOfTwoPackagesWithOneName(t *testing.T) {
	testkit.Isolate(t, func() {
		frozen.Register[map[string]orders.Status]()
		frozen.Register[map[string]users.Status]()
		want := []any{map[string]orders.Status{"a": {Shipped: true}}, map[string]users.Status{"b": {Mood: "fine"}}}
		for _, got := range append(copiesOf(t, want), must(frozen.Load[[]any](frozenFile(t, want), frozen.Options{}))) {
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %#v", got)
			}
		}
		// The first release wrote this file, in which the second type is a map[string]v1.Status.
		want = []any{want[1], []string{"a"}, []byte{1}, map[string]string{"k": "v"}, []any{map[string]any{}}, []map[string]any{{}}}
		frozen.Register[[]map[string]any]()
		if got := must(frozen.Load[[]any]("testdata/names-v1.frozen", frozen.Options{})); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v", got)
		}
	})
}

// These are what editors, shells and transfers make of a file that they take for text.
func TestAFileThatWasHandledAsTextIsRefused(t *testing.T) {
	wide := func(s string) string {
		out := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(s)) {
			out = append(out, byte(unit), byte(unit>>8))
		}
		return string(out)
	}
	readers := map[string]func(path string) error{
		"testdata/sample-v2.map":   open[*sample](t, "map", nil).Restore,
		"testdata/sample-v2.cache": open[*sample](t, "cache", nil).Restore,
		frozenFile(t, login{User: "a\r\nb"}): func(path string) error {
			_, err := frozen.Load[login](path, frozen.Options{})
			return err
		},
	}
	path := filepath.Join(t.TempDir(), "copy")
	for sound, read := range readers {
		s := string(must(os.ReadFile(sound)))
		for _, mangled := range []string{
			strings.ReplaceAll(s, "\n", "\r\n"), strings.ReplaceAll(s, "\n", "\r"), s + "\n", s + "\x1a", "\ufeff" + s, wide(s),
			strings.ToValidUTF8(s, "\ufffd"), strings.ReplaceAll(s, "\x00", " "), s + s, "", "version https://git-lfs.github.com/spec/v1\n",
		} {
			check(os.WriteFile(path, []byte(mangled), 0o600))
			testkit.WantError(t, read(path), memyard.ErrBadFile, path)
		}
	}
}
