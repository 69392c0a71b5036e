package codec

import (
	"math/big"
	"net/netip"
	"net/url"
	"reflect"
	"testing"
	"time"
	"unique"

	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit/randtype"
)

func wantAllocations(t *testing.T, what string, want int, f func()) {
	t.Helper()
	// The race detector empties pools at random, and changes what escapes.
	if got := int(testing.AllocsPerRun(20, f)); got > want && !xunsafe.RaceEnabled {
		t.Errorf("%s: got %d allocations, want %d", what, got, want)
	}
}

func wantFreeAppend[T any](t *testing.T, v T) {
	t.Helper()
	c, dst := valuesOf[T](), make([]byte, 0, 1<<16)
	wantAllocations(t, reflect.TypeFor[T]().String(), 0, func() {
		onStack := v
		must(c.Append(dst, &onStack, noLimit))
	})
}

func TestWritingAllocatesNothing(t *testing.T) {
	wantFreeAppend(t, aLogin)
	wantFreeAppend(t, [3]int{})
	wantFreeAppend(t, time.Now().In(time.FixedZone("", 3600)))
	wantFreeAppend(t, time.Now().In(must(time.LoadLocation("Europe/Oslo"))))
	wantFreeAppend(t, big.NewRat(1, 3))
	wantFreeAppend(t, new(big.Rat))
	wantFreeAppend(t, big.NewFloat(-0.1))
	wantFreeAppend(t, must(url.Parse("https://a:b@example.com/c?d")))
	wantFreeAppend(t, &link{Load: make([]byte, 5000), Next: &link{Kids: make([]link, 3)}, Named: map[int]*link{1: {}}})
	dst := make([]byte, 0, 1<<20)
	for seed := range 100 {
		r := seeded(seed)
		typ := randtype.Type(r, 2)
		c, p := must(compile(typ, false)), randtype.Value(r, typ).Addr().UnsafePointer()
		wantAllocations(t, typ.String(), 0, func() { must(c.encode(dst, p, nil, noLimit)) })
	}
}

func wantDecodeAllocations[T any](t *testing.T, v T, want int) {
	t.Helper()
	a := arena.NewArena(arena.Options{})
	defer a.Close()
	c, src, name := valuesOf[T](), encode(v), reflect.TypeFor[T]().String()
	wantAllocations(t, name, want, func() { must(c.Decode(src)) })
	wantAllocations(t, name+" in an arena", 0, func() {
		a.Reset()
		must(decodeIn(c, bump.Of(a), src))
	})
	if got := must(decodeIn(c, bump.Of(a), src)); !reflect.DeepEqual(got, v) {
		t.Errorf("got %v in an arena, want %v", got, v)
	}
}

func TestReadingAllocatesOnceForStringsAndOnceForEachSlice(t *testing.T) {
	type row struct {
		Name  string
		Addr  netip.AddrPort
		Marks []int16
	}
	addr := netip.MustParseAddrPort("192.0.2.1:80")
	wantDecodeAllocations(t, aLogin, 2)
	wantDecodeAllocations(t, "text", 1)
	wantDecodeAllocations(t, struct{ A, B int }{1, 2}, 0)
	wantDecodeAllocations(t, [2]time.Time{time.Unix(1, 2), time.Unix(3, 4).UTC()}, 0)
	wantDecodeAllocations(t, time.Unix(1, 2).In(time.FixedZone("X", 60)), 0)
	wantDecodeAllocations(t, []row{{"one", addr, make([]int16, 100)}, {"two", addr, nil}, {"three", addr, []int16{}}}, 3)
	wantDecodeAllocations(t, &link{Next: &link{Kids: make([]link, 2)}}, 3)
}

func TestLookingUpAllocatesNothing(t *testing.T) {
	type key struct {
		Name  string
		Ratio float64
		When  time.Time
		Net   netip.Prefix
		Addr  netip.Addr
		Kind  unique.Handle[string]
	}
	structs, texts, numbers := must(NewKeys[key]()), must(NewKeys[string]()), must(NewKeys[int64]())
	k := key{When: time.Unix(1, 2), Addr: netip.MustParseAddr("fe80::1%eth0"), Kind: unique.Make("a")}
	name := []byte("name")
	wantAllocations(t, "keys", 0, func() {
		var scratch [128]byte
		k, text, number := k, string(name), int64(1)
		k.Name = text
		must(structs.Encode(scratch[:0], &k))
		must(texts.Encode(nil, &text))
		must(numbers.Encode(scratch[:0], &number))
	})
}
