package recsort

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

func encode(records [][]byte) (data []byte) {
	for _, record := range records {
		data = append(binary.AppendUvarint(data, uint64(len(record))), record...)
	}
	return data
}

// fullOrShort returns the size of a test: the second under -short.
func fullOrShort[N int | int64 | uint64](full, short N) N {
	if testing.Short() {
		return short
	}
	return full
}

func withoutLast(record []byte) []byte { return record[:max(len(record)-1, 0)] }

var orders = []Order{
	{},
	{Key: withoutLast},
	{Key: func(r []byte) []byte { return bytes.Clone(withoutLast(r)) }},
	{Compare: byFirstByte},
	{Key: withoutLast, Compare: func(x, y []byte) int { return bytes.Compare(y, x) }},
	{Key: func(r []byte) []byte { return bytes.Clone(withoutLast(r)) }, Compare: bytes.Compare},
}

// recycler gives each record in the same memory, as a file's reader would.
type recycler struct {
	Source
	rest, given []byte
}

func (r *recycler) Next() ([]byte, error) {
	clear(r.given)
	if len(r.rest) == 0 {
		if r.rest, _ = r.Source.Next(); len(r.rest) == 0 {
			return nil, nil
		}
	}
	_, end := Bounds(r.rest, 0)
	r.given, r.rest = append(r.given[:0], r.rest[:end]...), r.rest[end:]
	return r.given, nil
}

func checkSort(t *testing.T, order Order, records [][]byte, runSize int) {
	t.Helper()
	runs := NewSorter(order, make([]byte, runSize), make([]byte, runSize)).sortAll(encode(records))
	sources := Chain(order, runs)
	for i := 0; i < len(sources); i += 2 {
		sources[i] = &recycler{Source: sources[i]}
	}
	merger := NewMerger(order, sources, make([]byte, 200))
	var got []byte
	for strip, _ := merger.Next(); len(strip) > 0; strip, _ = merger.Next() {
		got = append(got, strip...)
	}
	want := slices.SortedStableFunc(slices.Values(records), func(x, y []byte) int {
		return order.CompareKeys(order.KeyOf(x), order.KeyOf(y))
	})
	if !bytes.Equal(got, encode(want)) || merger.Size() != int64(len(got)) {
		t.Fatalf("%d records in runs of %d bytes came out wrong", len(records), runSize)
	}
}

// Keys are cut from a few stems over a small alphabet that has the padding byte
// in it, so they share prefixes of every length and differ around every edge.
func TestSortAgreesWithStableSort(t *testing.T) {
	for seed := range fullOrShort[uint64](360, 60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		alphabet := []int{1, 2, 3, 256}[rng.IntN(4)]
		text := func(n int) []byte {
			b := make([]byte, n)
			for i := range b {
				b[i] = byte(rng.IntN(alphabet))
			}
			return b
		}
		stemSize := []int{0, 4, 11, 40, 200, maxCodedBytes + 4}[rng.IntN(6)]
		stems := [][]byte{text(stemSize), text(stemSize), text(stemSize / 2)}[:1+rng.IntN(3)]
		records := make([][]byte, rng.IntN(40000/(stemSize+20)+100))
		for i := range records {
			stem := stems[rng.IntN(len(stems))]
			records[i] = slices.Concat(stem[:max(len(stem)-rng.IntN(10), 0)], text(rng.IntN(9)))
		}
		if shape := rng.IntN(5); shape < 2 {
			slices.SortFunc(records, func(x, y []byte) int { return (2*shape - 1) * bytes.Compare(x, y) })
		}
		checkSort(t, orders[seed%uint64(len(orders))], records, 64<<rng.IntN(12))
	}
}

func TestKeyFirstAndRecordsOfEverySize(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	records := make([][]byte, 3000)
	for i := range records {
		key := make([]byte, []int{rng.IntN(20), 120 + rng.IntN(16)}[i%10/9])
		for j := max(len(key)-8, 0); j < len(key); j++ {
			key[j] = byte(rng.IntN(2))
		}
		records[i] = encode([][]byte{key})
		for range rng.IntN(130) {
			records[i] = append(records[i], byte(rng.Uint32()))
		}
	}
	checkSort(t, Order{KeyFirst: true}, records, 16<<10)
}

// Each position has an alphabet of its own, so that packDigits meets every mix of widths.
func TestKeysWhoseBytesVaryInFewBits(t *testing.T) {
	for seed := range fullOrShort[uint64](40, 14) {
		rng := rand.New(rand.NewPCG(seed, 5))
		var fixed, free [14]byte
		for i := range free {
			fixed[i], free[i] = byte(rng.Uint32()), byte(rng.Uint32())>>rng.IntN(9)
		}
		records := make([][]byte, 1500)
		for i := range records {
			for j := range len(free) - rng.IntN(1+int(seed%14)) {
				records[i] = append(records[i], fixed[j]^free[j]&byte(rng.Uint32()))
			}
		}
		checkSort(t, Order{Key: withoutLast}, records, 8<<10)
	}
}

func TestRunsOfTheLargestSize(t *testing.T) {
	records := randomRecords(rand.New(rand.NewPCG(3, 3)), 40000, 120)
	// The first run is exactly full, and its last record is empty.
	filler := make([]byte, MaxRun-len(encode(records[:30000]))-4)
	records = slices.Insert(records, 30000, filler, nil)
	checkSort(t, Order{}, records, MaxRun)
	checkSort(t, Order{Compare: bytes.Compare}, records, MaxRun)
}

func TestHeaderSize(t *testing.T) {
	for shift := range 31 {
		for _, n := range []int{1<<shift - 1, 1 << shift} {
			header := binary.AppendUvarint(nil, uint64(n))
			if start, end := Bounds(header, 0); HeaderSize(n) != len(header) || start != len(header) || end-start != n {
				t.Errorf("length %d: header of %d, bounds %d to %d", n, HeaderSize(n), start, end)
			}
		}
	}
}

func FuzzSort(f *testing.F) {
	f.Add([]byte("c,a,,a\x00,aaaaaaaaaaaab,aaaaaaaaaaaa"), uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, text []byte, order, size uint8) {
		checkSort(t, orders[int(order)%len(orders)], bytes.Split(text, []byte(",")), 16<<(size%8))
	})
}
