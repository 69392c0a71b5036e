package stored

import (
	"errors"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/gaissmai/bart"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/yl2chen/cidranger"
	"golang.org/x/text/language"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/bench/stored/testdata/ask"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/offmap"
)

func must[T any](v T, err error) T {
	measure.Must(err)
	return v
}

func newBitmap() *roaring.Bitmap {
	b := roaring.BitmapOf(7, 9) // an array
	for i := range uint32(10_000) {
		b.Add(1<<16 + 5*i) // a bitmap
	}
	b.AddRange(5<<16, 5<<16+1000) // a run
	b.RunOptimize()
	return b
}

func prefixes() (all []netip.Prefix) {
	for i := range 200 {
		all = append(all, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(i), byte(i), 0}), 14+i%12).Masked())
	}
	return all
}

func newRoutes() *bart.Table[int] {
	routes := new(bart.Table[int])
	for i, p := range prefixes() {
		routes.Insert(p, i)
	}
	return routes
}

func newRanger() cidranger.Ranger {
	ranger := cidranger.NewPCTrieRanger()
	for _, p := range prefixes() {
		measure.Must(ranger.Insert(cidranger.NewBasicRangerEntry(net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), 32)})))
	}
	return ranger
}

const policy = `package shop
import data.users
default allow := false
limits := {"gold": 10, "silver": [1, 2.5, null], "tags": {"a", "b"}}
allow if {
	some name, user in users
	user.level > limits.gold
	every role in user.roles { role != "banned" }
	count([x | x := user.orders[_]]) > 0 with input as {"name": name}
}`

func newLogin() ask.Login {
	return ask.Login{
		Claims:  map[string]any{"exp": int64(1 << 60), "groups": []any{"a", 1.5}},
		Expires: timestamppb.New(time.Unix(1e9, 5)), Language: language.MustParse("de-CH-u-co-phonebk"),
	}
}

// saves returns a test in which this program saves a value, and reader loads it. plainReader has
// registered nothing, and may instead say what to register.
func saves[T any](plainReader, reader string, build func() T, question func(T) string, isStorable bool) func(*testing.T) {
	return func(t *testing.T) {
		want, dir := question(build()), t.TempDir()
		paths := []string{filepath.Join(dir, "frozen")}
		if err := frozen.Save(paths[0], build()); err != nil {
			t.Fatal(err)
		}
		if got := question(must(frozen.Load[T](paths[0], frozen.Options{Writable: true}))); got != want {
			t.Errorf("this program loaded %s, want %s", got, want)
		}
		if isStorable {
			m := offmap.NewConcurrent[int, T](offmap.Options{})
			paths = append(paths, filepath.Join(dir, "map"))
			if err := errors.Join(m.Set(1, build()), m.Save(paths[1]), m.Close()); err != nil {
				t.Fatal(err)
			}
		}
		_, name := filepath.Split(t.Name())
		for _, program := range []string{plainReader, reader} {
			out, err := exec.CommandContext(t.Context(), program, append([]string{name}, paths...)...).CombinedOutput()
			isAdvised := program != reader && strings.Count(string(out), "frozen.RegisterBuilder") == len(paths)
			if err != nil || !isAdvised && string(out) != strings.Repeat(want+"\n", len(paths)) {
				t.Errorf("the reader gave %v and\n%.2000s\nwant %.500s", err, out, want)
			}
		}
	}
}

func buildReader(t *testing.T, tags string) (path string) {
	path = filepath.Join(t.TempDir(), "reader.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-tags", tags, "-o", path, "./testdata/reader").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func TestAnotherProgramLoadsWhatNobodyCanName(t *testing.T) {
	plain, linked := buildReader(t, ""), buildReader(t, "linked")
	t.Run("roaring", saves(plain, linked, newBitmap, ask.Bitmap, true))
	t.Run("bart", saves(plain, linked, newRoutes, ask.Routes, true))
	t.Run("cidranger", saves(plain, linked, newRanger, ask.Ranger, true))
	t.Run("opa", saves(plain, linked, func() *ast.Module { return ast.MustParseModule(policy) }, ask.Module, false))
	t.Run("structpb", saves(plain, plain, func() *structpb.Value { // protobuf's types need no line
		return must(structpb.NewValue(map[string]any{"all": []any{nil, true, 1.5, "text", map[string]any{}}}))
	}, ask.Struct, true))
	t.Run("login", saves(plain, linked, newLogin, ask.Claims, true))
}
