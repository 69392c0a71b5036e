package records

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// A field is a kind of key field: it draws two values, and returns how they compare and
// what appends each.
type field func(rng *rand.Rand) (order int, x, y func([]byte, Direction) []byte)

func fieldOf[V any](draw func(*rand.Rand) V, compare func(x, y V) int, add func([]byte, V, Direction) []byte) field {
	return func(rng *rand.Rand) (int, func([]byte, Direction) []byte, func([]byte, Direction) []byte) {
		x, y := draw(rng), draw(rng)
		if rng.IntN(3) == 0 {
			y = x
		}
		return compare(x, y),
			func(key []byte, d Direction) []byte { return add(key, x, d) },
			func(key []byte, d Direction) []byte { return add(key, y, d) }
	}
}

// edgyWord is often at the edge of a size, of either sign.
func edgyWord(rng *rand.Rand) uint64 {
	word := []uint64{1<<(8*rng.IntN(9)) + rng.Uint64N(3) - 1, 1<<63 - rng.Uint64N(2), rng.Uint64() >> rng.IntN(64)}[rng.IntN(3)]
	return word ^ -rng.Uint64N(2)
}

func edgyFloat(rng *rand.Rand) float64 {
	f := []float64{0, math.NaN(), math.Inf(1), math.MaxFloat64, math.SmallestNonzeroFloat64, 1, math.Float64frombits(rng.Uint64())}[rng.IntN(7)]
	return math.Copysign(f, float64(rng.IntN(2)*2-1))
}

func edgyString(rng *rand.Rand) string {
	var s []byte
	for range rng.IntN(4) {
		s = append(s, "\x00\x00\x01a\xfe\xff"[rng.IntN(6)])
	}
	return string(s)
}

func edgyTime(rng *rand.Rand) time.Time {
	seconds := []int64{time.Time{}.Unix(), -1, 0, 1_800_000_000, int64(edgyWord(rng)) >> 2}[rng.IntN(5)]
	nanos := []int64{0, 1, 999_999_999, rng.Int64N(1e9)}[rng.IntN(4)]
	return time.Unix(seconds, nanos).In(time.FixedZone("", rng.IntN(7200)))
}

var fields = []field{
	fieldOf(func(r *rand.Rand) int64 { return int64(edgyWord(r)) }, cmp.Compare, AppendInt),
	fieldOf(func(r *rand.Rand) int8 { return int8(edgyWord(r)) }, cmp.Compare, AppendInt),
	fieldOf(func(r *rand.Rand) time.Duration { return time.Duration(edgyWord(r)) }, cmp.Compare, AppendInt),
	fieldOf(edgyWord, cmp.Compare, AppendUint),
	fieldOf(func(r *rand.Rand) uint16 { return uint16(edgyWord(r)) }, cmp.Compare, AppendUint),
	fieldOf(edgyFloat, cmp.Compare, AppendFloat),
	fieldOf(func(r *rand.Rand) float32 { return float32(edgyFloat(r)) }, cmp.Compare, AppendFloat),
	fieldOf(edgyString, strings.Compare, AppendString),
	fieldOf(func(r *rand.Rand) []byte { return []byte(edgyString(r)) }, bytes.Compare, AppendString),
	fieldOf(edgyTime, time.Time.Compare, AppendTime),
}

func TestKeysCompareAsTheirFieldsDo(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 4))
	for range fullOrShort(40_000, 4000) {
		var x, y []byte
		want := 0
		for range 1 + rng.IntN(4) {
			order, addX, addY := fields[rng.IntN(len(fields))](rng)
			d := Direction(rng.IntN(2) == 0)
			if x, y = addX(x, d), addY(y, d); d == Descending {
				order = -order
			}
			want = cmp.Or(want, order)
		}
		if got := bytes.Compare(x, y); got != want {
			t.Fatalf("%x against %x is %d, want %d", x, y, got, want)
		}
	}
}

// Users may store keys, so their bytes must not change.
func TestKeyBytesAreFixed(t *testing.T) {
	for _, c := range []struct {
		key  []byte
		want string
	}{
		{AppendInt(nil, 0, Ascending), "80"},
		{AppendInt(nil, -1, Ascending), "7f"},
		{AppendInt(nil, int16(-300), Ascending), "7dfed4"},
		{AppendInt(nil, 300, Descending), "7dfed3"},
		{AppendUint(nil, uint16(300), Descending), "7dfed3"},
		{AppendUint(nil, uint64(math.MaxUint64), Ascending), "88ffffffffffffffff"},
		{AppendFloat(nil, 1.0, Ascending), "bff0000000000000"},
		{AppendString([]byte{7}, "a\x00", Descending), "079eff00fffe"},
		{AppendTime(nil, time.Unix(0x60000000, 5), Ascending), "846000000000000005"},
	} {
		if got := fmt.Sprintf("%x", c.key); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestKeyFunctionsWriteOnlyWhatTheyAppend(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 4))
	for range 1000 {
		buffer := bytes.Repeat([]byte{0xAA}, 32)
		_, add, _ := fields[rng.IntN(len(fields))](rng)
		key := add(buffer[:3], Descending)
		if untouched := string(buffer[:3]) + string(buffer[len(key):]); strings.Count(untouched, "\xAA") != len(untouched) {
			t.Fatalf("appending %x left %x", key[3:], buffer)
		}
	}
}
