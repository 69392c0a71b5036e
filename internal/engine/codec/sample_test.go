package codec

import (
	"bytes"
	"math/big"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"github.com/memyard/memyard/internal/testkit/randtype"
)

type goldenKey struct {
	ID    int
	Name  string
	Ratio float32
	When  time.Time
	Peer  netip.AddrPort
}

type goldenCounters struct {
	Lock sync.Mutex
	On   atomic.Bool
	Hits atomic.Int32
}

type goldenValue struct {
	Flag    bool
	Numbers struct {
		A int8
		B uint16
		C int32
		D uint
		E complex128
	}
	text         string
	Blob         []byte
	Nil, Empty   []int
	Hollow       []struct{}
	Grid         [2][]string
	Index        map[string]*uint32 // Maps here have one entry, because their order is random.
	Tree         randtype.Tree
	Times        []time.Time
	Zone         *time.Location
	Nets         []netip.Prefix
	Addr         netip.Addr
	Handle       unique.Handle[string]
	Int          *big.Int
	Rat          *big.Rat
	Float        *big.Float
	URL          *url.URL
	Counters     *goldenCounters
	NotInTheFile func() `memyard:"drop"`
}

func goldenEntry() (goldenKey, goldenValue) {
	instant := time.Unix(1_600_000_000, 123)
	v := goldenValue{
		Flag: true, text: string(bytes.Repeat([]byte("long "), 30)), Blob: []byte{1, 2, 3}, Empty: []int{},
		Hollow: make([]struct{}, 2), Grid: [2][]string{{"a", ""}, {"b"}}, Index: map[string]*uint32{"k": new(uint32(7))},
		Tree: randtype.Tree{
			Kids:   []randtype.Tree{{Weight: 1, Pair: [2]*randtype.Tree{{Weight: 2}}}, {Weight: 3}},
			ByName: map[string]randtype.Tree{"n": {Weight: 4}}, Pair: [2]*randtype.Tree{{Weight: 5}, {Weight: 6}},
		},
		Times: []time.Time{{}, instant, instant.In(time.FixedZone("X", -90)), instant.In(must(time.LoadLocation("Europe/Oslo")))},
		Zone:  time.UTC, Nets: []netip.Prefix{{}, netip.MustParsePrefix("2001:db8::/128")},
		Addr: netip.MustParseAddr("fe80::1%eth0"), Handle: unique.Make("h"),
		Int: new(big.Int).Lsh(big.NewInt(-5), 70), Rat: big.NewRat(22, 7), Float: big.NewFloat(-0.375),
		URL: must(url.Parse("https://user:secret@example.com/a%2Fb?q=1#top")),
	}
	v.Counters = new(goldenCounters)
	v.Counters.On.Store(true)
	v.Counters.Hits.Store(-4)
	v.Numbers.A, v.Numbers.B, v.Numbers.C, v.Numbers.D, v.Numbers.E = -1, 0x0102, -3, 1<<31, 1.5-2i
	return goldenKey{-9, "key", 0.25, instant.UTC(), netip.MustParseAddrPort("192.0.2.1:443")}, v
}

// These are for the test of the golden file. That needs package savefile, which imports
// this one, so it is an external test.
type (
	GoldenKey   = goldenKey
	GoldenValue = goldenValue
)

var GoldenEntry = goldenEntry
