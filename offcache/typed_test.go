package offcache

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

type login struct {
	User  string
	Roles []string
	Since time.Time
	boss  *login
}

func someLogin() login {
	return login{User: "ann", Roles: []string{"reader", "editor"}, Since: time.Unix(1700000000, 5).UTC()}
}

func openTyped[K comparable, V any](t testing.TB, o Options) *Typed[K, V] {
	c, err := NewTyped[K, V](o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestTypedValuesAreTheCallersOwn(t *testing.T) {
	c, given, a := openTyped[string, login](t, Options{MaxBytes: 1 << 20}), someLogin(), arena.NewArena(arena.Options{})
	defer a.Close()
	must(t, c.Set("k", given))
	given.Roles[0] = "changed"
	changed, _ := c.Get("k")
	changed.Roles[1] = "changed"
	got, _ := c.Get("k")
	inArena, _ := c.GetIn(a, "k")
	if must(t, c.Close()); !reflect.DeepEqual(got, someLogin()) || !reflect.DeepEqual(inArena, someLogin()) {
		t.Errorf("got %+v and %+v", got, inArena)
	}
}

func TestTypedRefusesWhatItCannotStore(t *testing.T) {
	_, err := NewTyped[int, struct{ Hook func() }](Options{MaxBytes: 1 << 20})
	if !errors.Is(err, memyard.ErrInvalidArgument) || !strings.Contains(err.Error(), "Hook") {
		t.Error(err)
	}
	c := openTyped[float64, login](t, Options{MaxBytes: 1 << 20})
	must(t, c.Set(math.Copysign(0, -1), someLogin()))
	for _, err := range []error{c.Set(math.NaN(), login{}), c.Update(0, func(l *login, _ bool) bool { l.boss = l; return true })} {
		if !errors.Is(err, memyard.ErrInvalidArgument) {
			t.Error(err)
		}
	}
	_, hasNaN := c.Get(math.NaN())
	if got, _ := c.Get(0); hasNaN || c.Delete(math.NaN()) || c.Len() != 1 || !reflect.DeepEqual(got, someLogin()) {
		t.Errorf("%d entries, and %+v", c.Len(), got)
	}
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { c.GetIn(nil, 0) })
}

// jsonCodec cannot decode what it encodes for a number that is too large.
type jsonCodec struct{}

func (jsonCodec) Append(dst []byte, v any) ([]byte, error) {
	b, err := json.Marshal(v)
	return append(dst, b...), err
}

func (jsonCodec) Decode(src []byte) (v any, err error) {
	err = json.Unmarshal(src, &v)
	return v, err
}

func TestTypedWithTheUsersCodec(t *testing.T) {
	reports := make(chan error, 16)
	defer memyard.SetReportHook(memyard.SetReportHook(func(err error) { reports <- err }))
	c, err := NewTypedWithCodec[int, any](Options{MaxBytes: 1 << 20}, jsonCodec{})
	must(t, err)
	defer c.Close()
	must(t, c.Set(1, "one"))
	must(t, c.Set(2, json.Number("1e999")))
	if _, ok := errors.AsType[*json.UnsupportedTypeError](c.Set(1, t.Fail)); !ok {
		t.Error("the codec's error is lost")
	}
	_, hasBad := c.Get(2)
	if got, _ := c.Get(1); got != "one" || hasBad || c.Len() != 1 || len(reports) != 1 {
		t.Errorf("got %v, with %d entries and %d reports", got, c.Len(), len(reports))
	}
}

func TestTypedAllocations(t *testing.T) {
	if xunsafe.RaceEnabled || invariant.Enabled {
		t.Skip("the checks allocate")
	}
	type key struct {
		Tenant string
		ID     int
	}
	c, counters := openTyped[key, login](t, Options{MaxBytes: 1 << 20}), openTyped[int, int](t, Options{MaxBytes: 1 << 20})
	k, value, a := key{"a tenant with a name of over 32 bytes", 7}, someLogin(), arena.NewArena(arena.Options{})
	defer a.Close()
	must(t, c.Set(k, value))
	for name, tr := range map[string]struct {
		call func()
		most float64
	}{
		"Set":       {func() { _ = c.Set(k, value) }, 0},
		"Get":       {func() { c.Get(k) }, 2},
		"GetOrLoad": {func() { _, _ = c.GetOrLoad(t.Context(), k, nil) }, 2},
		"GetIn":     {func() { c.GetIn(a, k); a.Reset() }, 0},
		"GetMany":   {func() { counters.GetMany([]int{1, 2}, func(int, int) {}) }, 0},
		"a miss":    {func() { c.Get(key{}) }, 0},
		"Update":    {func() { _ = counters.Update(1, func(n *int, _ bool) bool { *n++; return true }) }, 0},
		"bytes on the stack": {func() {
			var b [64]byte
			_ = c.cache.Set(b[:8], b[:])
			c.cache.Get(b[:0], b[:8])
		}, 0},
	} {
		if n := testing.AllocsPerRun(100, tr.call); n > tr.most {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
}

func BenchmarkTypedGet(b *testing.B) {
	c := openTyped[string, login](b, Options{MaxBytes: 1 << 20})
	_ = c.Set("key", someLogin())
	for b.Loop() {
		c.Get("key")
	}
}

func BenchmarkTypedUpdate(b *testing.B) {
	c := openTyped[string, int](b, Options{MaxBytes: 1 << 20})
	for b.Loop() {
		_ = c.Update("key", func(n *int, _ bool) bool { *n++; return true })
	}
}
