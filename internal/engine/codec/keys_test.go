package codec

import (
	"bytes"
	"math"
	"net/netip"
	"reflect"
	"sync"
	"testing"
	"time"
	"unique"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/internal/testkit/randtype"
)

func TestRandomKeysMatchWhenEqual(t *testing.T) {
	for seed := range 300 {
		r := seeded(seed)
		typ := randtype.KeyType(r, seed%4)
		both := []compiled{must(compile(typ, true)), compileUnmerged(typ, true)}
		byKey, byEncoding := map[any]string{}, map[string]any{}
		for i := range 20 {
			key, decoded := randtype.Value(seeded(r.IntN(12)), typ), reflect.New(typ)
			encoding := must(appendKey(nil, both[i%2].ops, key.Addr().UnsafePointer()))
			d := decoder{src: encoding, ownsSrc: true}
			if d.run(0, both[i%2].ops, decoded.UnsafePointer()) != len(encoding) || !decoded.Elem().Equal(key) {
				t.Fatalf("seed %d: got %#v, want %#v", seed, decoded.Elem(), key)
			}
			if other, ok := byKey[key.Interface()]; ok && other != string(encoding) {
				t.Fatalf("seed %d: %#v has two encodings", seed, key)
			}
			byKey[key.Interface()], byEncoding[string(encoding)] = string(encoding), key.Interface()
		}
		if len(byKey) != len(byEncoding) {
			t.Fatalf("seed %d: %d keys of type %v have %d encodings", seed, len(byKey), typ, len(byEncoding))
		}
	}
}

// wantExact checks every pair of keys against ==.
func wantExact[K comparable](t *testing.T, keys ...K) {
	t.Helper()
	c := must(NewKeys[K]())
	for i := range keys {
		a := must(c.Encode(nil, &keys[i]))
		if got := must(c.Decode(a)); got != keys[i] || c.Check(a) != nil {
			t.Errorf("%v came back as %v", keys[i], got)
		}
		for j := range keys {
			if b := must(c.Encode([]byte("used"), &keys[j])); bytes.Equal(a, b) != (keys[i] == keys[j]) {
				t.Errorf("%v is %x and %v is %x", keys[i], a, keys[j], b)
			}
		}
	}
}

func TestKeysFollowEquality(t *testing.T) {
	type padded struct {
		A int8
		_ int16
		B int64
	}
	var dirty padded
	copy(bytesOf(&dirty), "garbage in every byte")
	minusZero := math.Copysign(0, -1)
	instant, v4 := time.Unix(1e9, 5), netip.MustParseAddr("192.0.2.1")
	wantExact(t, dirty, padded{A: dirty.A, B: dirty.B}, padded{})
	wantExact(t, 0, minusZero, 1, math.Inf(-1))
	wantExact(t, 0, complex(float32(minusZero), float32(minusZero)), 1i)
	wantExact(t, "", "a", "a\x00")
	wantExact(t, [2]string{"ab", ""}, [2]string{"a", "b"}, [2]string{"", "ab"})
	wantExact(t, 0, -1, 1<<20)
	wantExact(t, struct{}{})
	wantExact(t, time.Time{}, instant, instant.UTC(), time.Now().Round(0), time.Now().UTC())
	wantExact(t, netip.Addr{}, v4, netip.AddrFrom16(v4.As16()), netip.IPv6Unspecified(), netip.IPv6Unspecified().WithZone("a"))
	wantExact(t, netip.Prefix{}, netip.PrefixFrom(v4, 0), netip.PrefixFrom(v4, 33), netip.PrefixFrom(v4, 24), netip.PrefixFrom(v4, 24).Masked())
	wantExact(t, unique.Handle[string]{}, unique.Make(""), unique.Make("a"))
}

func keyError[K comparable](key K) error {
	c, err := NewKeys[K]()
	if err != nil {
		return err
	}
	return errorOf(c.Encode(nil, &key))
}

func TestKeysThatCannotBeStored(t *testing.T) {
	type dropped struct {
		A int `memyard:"drop"`
	}
	for text, err := range map[string]error{
		"holds a NaN":                         keyError([2]float32{float32(math.NaN()), 1}),
		"NaN, which equals nothing":           keyError(complex(1, math.NaN())),
		"monotonic":                           keyError(time.Now()),
		"use t.UTC()":                         keyError(time.Unix(0, 0).In(time.FixedZone("", 60))),
		".P is a *int, which == compares by":  keyError(struct{ P *int }{}),
		"is the interface interface {}":       keyError[any](1),
		"is a *time.Location":                 keyError(time.UTC),
		"is a sync.Mutex":                     errorOf(NewKeys[sync.Mutex]()),
		`codec.dropped.A is tagged memyard:"`: keyError(dropped{}),
	} {
		testkit.WantError(t, err, memyard.ErrInvalidArgument, text)
	}
}

func TestCheckRefusesKeysThatNoLookupFinds(t *testing.T) {
	floats := must(NewKeys[float32]())
	for _, err := range []error{
		floats.Check([]byte{0, 0, 0, 0x80}),
		floats.Check([]byte{0, 0, 0xff, 0xff}),
		floats.Check([]byte{0, 0, 0, 0, 0}),
		must(NewKeys[[1]string]()).Check([]byte{0x81, 0, 'a'}),
		must(NewKeys[[4]byte]()).Check([]byte{1}),
	} {
		testkit.WantError(t, err, errMalformed, "")
	}
}
