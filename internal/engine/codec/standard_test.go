package codec

import (
	"math"
	"math/big"
	"net/url"
	"reflect"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata" // for hosts without a zone database
)

// forgetZones leaves the tables as they are in a process that has just started.
func forgetZones() {
	for _, table := range []*zoneTable{&writtenZones, &loadedZones, &fixedZones} {
		table.zones.Store(nil)
	}
}

func TestTimesKeepTheirInstantAndZone(t *testing.T) {
	oslo := must(time.LoadLocation("Europe/Oslo"))
	now := time.Now()
	for _, want := range []time.Time{{}, now, now.UTC(), time.Unix(math.MaxInt64, 999_999_999), time.Unix(math.MinInt64, 0).UTC(), stampOf(now)} {
		if got := roundTrip(want); got != want.Round(0) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
	for _, zone := range []*time.Location{
		oslo, must(time.LoadLocation("Etc/GMT+5")), time.FixedZone("", -5400), time.FixedZone("CET", 3600), time.FixedZone("UTC", 0),
	} {
		for _, year := range []int{1800, 2026, 2500} {
			want := time.Date(year, 1, 2, 3, 4, 5, 6, zone)
			src, zoneSrc := encode(want), encode(zone)
			for range 2 {
				got, gotZone := must(valuesOf[time.Time]().Decode(src)), must(valuesOf[*time.Location]().Decode(zoneSrc))
				summer := want.AddDate(0, 6, 0)
				if got.String() != want.String() || got.Location().String() != zone.String() ||
					got.AddDate(0, 6, 0).String() != summer.String() || summer.In(gotZone).String() != summer.String() {
					t.Errorf("got %v in %v and the zone %v, want %v in %v", got, got.Location(), gotZone, want, zone)
				}
				forgetZones()
			}
		}
	}
	if got := roundTrip([3]*time.Location{nil, time.UTC, time.Local}); got != [3]*time.Location{nil, time.UTC, time.Local} {
		t.Errorf("got %v", got)
	}
}

func stampOf(t time.Time) time.Time { return time.Time(roundTrip(stamp(t))) }

func TestZonesThatAnotherProcessLacks(t *testing.T) {
	// The least that LoadLocationFromTZData takes: one zone, ABC, at +01:00.
	data := "TZif" + string(make([]byte, 32)) + "\x00\x00\x00\x01\x00\x00\x00\x04" + "\x00\x00\x0e\x10\x00\x00" + "ABC\x00"
	for _, name := range []string{"Nowhere/Special", "Asia/Tokyo"} {
		zone := must(time.LoadLocationFromTZData(name, []byte(data)))
		want := time.Unix(1e9, 0).In(zone)
		if got := roundTrip(want); got != want {
			t.Errorf("got %v in %v", got, got.Location())
		}
		src, zoneSrc := encode(want), encode(zone)
		forgetZones()
		if got := must(valuesOf[time.Time]().Decode(src)); got.String() != want.String() {
			t.Errorf("got %v, want %v", got, want)
		}
		if _, err := valuesOf[*time.Location]().Decode(zoneSrc); (err != nil) != (name == "Nowhere/Special") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestZoneTablesAreBounded(t *testing.T) {
	table := zoneTable{limit: 4}
	for i := range byte(10) {
		table.put([]byte{i}, time.UTC)
		if _, ok := table.get([]byte{i}); !ok || len(*table.zones.Load()) > table.limit {
			t.Fatalf("after %d zones the table is %v", i+1, *table.zones.Load())
		}
	}
}

func TestBigNumbers(t *testing.T) {
	third := new(big.Float).SetPrec(300).SetMode(big.ToZero).Quo(big.NewFloat(-1), big.NewFloat(3))
	for _, want := range []*big.Float{
		{}, third, big.NewFloat(math.Copysign(0, -1)), big.NewFloat(math.Inf(-1)), new(big.Float).SetInf(false), big.NewFloat(1e300),
		new(big.Float).SetMantExp(big.NewFloat(0.75), big.MaxExp), new(big.Float).SetMantExp(big.NewFloat(0.75), big.MinExp),
	} {
		if got := roundTrip(want); got.Text('p', 0) != want.Text('p', 0) || got.Prec() != want.Prec() || got.Mode() != want.Mode() {
			t.Errorf("got %s, want %s", got.Text('p', 0), want.Text('p', 0))
		}
	}
	wantRoundTrip(t, &big.Int{}, big.NewInt(-1), new(big.Int).Lsh(big.NewInt(3), 1000))
	wantRoundTrip(t, &big.Rat{}, big.NewRat(-7, 1), big.NewRat(22, 7))
}

func TestAtomicsKeepTheirValue(t *testing.T) {
	type counters struct {
		A atomic.Bool
		B atomic.Int32
		C atomic.Uint64
	}
	v := new(counters)
	v.A.Store(true)
	v.B.Store(-2)
	v.C.Store(1 << 63)
	wantRoundTrip(t, v)
}

// A field that a later Go adds to url.URL needs a place in the encoding.
func TestURLHasNoNewField(t *testing.T) {
	if got := reflect.TypeFor[url.URL]().NumField(); got != 11 {
		t.Errorf("url.URL has %d fields", got)
	}
	wantRoundTrip(t, url.URL{Opaque: "a", RawPath: "b", OmitHost: true, Fragment: "c", RawFragment: "d"})
}

func TestStandardTypesTakeAnyBytes(t *testing.T) {
	r := seeded(0)
	for _, s := range standards {
		c := must(compile(s.typ, false))
		zero := s.Append(nil, reflect.New(s.typ).UnsafePointer())
		if len(zero) != s.minSize || StandardOf(s.typ) != s {
			t.Errorf("the zero %s takes %d bytes, and its least size is given as %d", s.Name, len(zero), s.minSize)
		}
		for range 2000 {
			src := make([]byte, r.IntN(20))
			for i := range src {
				src[i] = byte(r.Uint32() >> (20 + r.IntN(13)))
			}
			p := reflect.New(s.typ).UnsafePointer()
			if n, err := s.Decode(src, p); err == nil {
				decodeAnything(&c, nil, src[:n])
			}
		}
	}
}
