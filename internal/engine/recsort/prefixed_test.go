package recsort

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func prefixed(records [][]byte) (area []byte) {
	for _, record := range records {
		area = append(binary.BigEndian.AppendUint64(area, uint64(len(record))), record...)
	}
	return area
}

func unprefixed(t *testing.T, area []byte) (records [][]byte) {
	t.Helper()
	if _, _, err := survey(area); err != nil {
		t.Fatal(err)
	}
	for at := 0; at < len(area); {
		start, end := wideBounds(area, at)
		records, at = append(records, area[start:end]), end
	}
	return records
}

func oddScratch(n int) ([]byte, error) { return bytes.Repeat([]byte{0xff}, n+1)[1:], nil }

func firstByte(record []byte) []byte { return record[:min(len(record), 1)] }

func byFirstByte(x, y []byte) int { return bytes.Compare(firstByte(x), firstByte(y)) }

func randomRecords(rng *rand.Rand, count, longest int) [][]byte {
	records := make([][]byte, count)
	for i := range records {
		records[i] = make([]byte, rng.IntN(longest+1))
		for j := range min(len(records[i]), 12) {
			records[i][j] = byte(rng.Uint32())
		}
	}
	return records
}

func TestSortPrefixedIsStable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	many, huge := randomRecords(rng, 9000, 2000), bytes.Repeat([]byte{0x80}, 3*MaxRun)
	rising := slices.SortedFunc(slices.Values(many), bytes.Compare)
	falling := slices.Clone(rising)
	slices.Reverse(falling)
	cases := map[string][][]byte{
		"none": nil, "three": {[]byte("c"), []byte("a"), {}}, "tiny": randomRecords(rng, 3000, 2),
		"many": many, "rising": rising, "falling": falling,
		"huge first":  slices.Concat([][]byte{huge}, many[:100]),
		"huge inside": slices.Concat(many[:100], [][]byte{huge}, many[100:200]),
		"huge last":   slices.Concat(many[:100], [][]byte{huge}),
	}
	for name, records := range cases {
		area := prefixed(records)
		if err := SortPrefixed(area, func(x, y []byte) bool { return byFirstByte(x, y) < 0 }, oddScratch); err != nil {
			t.Fatal(name, err)
		}
		if !bytes.Equal(area, prefixed(slices.SortedStableFunc(slices.Values(records), byFirstByte))) {
			t.Errorf("%s: wrong order", name)
		}
	}
}

func TestSortPrefixedKeepsRecordsFromABadLess(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	records := randomRecords(rng, 300, fullOrShort(60000, 16000))
	want := slices.SortedFunc(slices.Values(records), bytes.Compare)
	check := func(less func(x, y []byte) bool) (panicked bool) {
		area := prefixed(records)
		func() {
			defer func() { panicked = recover() == "boom" }()
			_ = SortPrefixed(area, less, oddScratch)
		}()
		got := unprefixed(t, area)
		slices.SortFunc(got, bytes.Compare)
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatal("records changed")
		}
		return panicked
	}
	check(func(_, _ []byte) bool { return true })
	check(func(_, _ []byte) bool { return rng.IntN(2) == 0 })
	// The step is shorter than each of the merges.
	for fatal, panicked := 1, true; panicked; fatal += 120 {
		calls := 0
		panicked = check(func(x, y []byte) bool {
			if calls++; calls == fatal {
				panic("boom")
			}
			return bytes.Compare(x, y) < 0
		})
		if !panicked && calls >= fatal {
			t.Fatal("the panic did not reach the caller")
		}
	}
}

func TestSortPrefixedRefusalsChangeNothing(t *testing.T) {
	whole := prefixed([][]byte{[]byte("cc"), []byte("bb"), []byte("aa")})
	less := func(x, y []byte) bool { return bytes.Compare(x, y) < 0 }
	area := bytes.Clone(whole)
	for end := 21; end < len(area); end++ {
		if err := SortPrefixed(area[:end], less, oddScratch); !errors.Is(err, ErrPartialRecord) {
			t.Errorf("cut at %d: %v", end, err)
		}
	}
	if err := SortPrefixed(bytes.Repeat([]byte{0xff}, 32), less, oddScratch); !errors.Is(err, ErrPartialRecord) {
		t.Errorf("absurd length: %v", err)
	}
	full := errors.New("full")
	if err := SortPrefixed(area, less, func(int) ([]byte, error) { return nil, full }); !errors.Is(err, full) {
		t.Errorf("no scratch: %v", err)
	}
	if !bytes.Equal(area, whole) {
		t.Error("the area changed")
	}
}
