package records

import (
	"bytes"
	"math"
	"os"
	"testing"

	"github.com/memyard/memyard/internal/sys/vmem"
)

// It needs 4 GiB of memory and as much disk.
func TestRecordOver4GiB(t *testing.T) {
	const length = min(1<<32+5, math.MaxInt)
	if os.Getenv("MEMYARD_TEST_HUGE") != "1" || length == math.MaxInt {
		t.Skip("set MEMYARD_TEST_HUGE=1 on a 64-bit system")
	}
	// Only the marked pages of the input become resident.
	mapping, err := vmem.Reserve(length, 0)
	must(t, err)
	defer vmem.Release(mapping)
	must(t, vmem.Commit(mapping))
	huge := mapping[:length]
	for i, at := range []int{0, length / 4, length / 2, length - 7, length - 5, length - 1} {
		huge[at] = 'm' + byte(i)
	}

	s := newSorter(t, Options{MemoryLimit: 64 << 20}, Order{})
	want := [][]byte{[]byte("a"), []byte("m"), huge, []byte("n"), []byte("z")}
	for _, i := range []int{4, 1, 2, 3, 0} {
		must(t, s.Append(want[i]))
	}
	if stats := s.Stats(); stats.Spilled < length || stats.Bytes != int64(len(huge))+4 {
		t.Fatalf("the record was not spilled whole: %+v", stats)
	}
	for record, err := range s.scan() {
		must(t, err)
		if len(want) == 0 || !bytes.Equal(record, want[0]) {
			t.Fatalf("a record of %d bytes is wrong, with %d to come", len(record), len(want))
		}
		want = want[1:]
	}
	if len(want) > 0 {
		t.Errorf("%d records are missing", len(want))
	}
}
