package z_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/compat/z"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

func less(x, y []byte) bool { return bytes.Compare(x, y) < 0 }

func recordsOf(b *z.Buffer) (records []string) {
	for _, offset := range b.SliceOffsets() {
		record, _ := b.Slice(offset)
		records = append(records, string(record))
	}
	return records
}

func wantRecords(t *testing.T, b *z.Buffer, want ...string) {
	t.Helper()
	if got := recordsOf(b); !slices.Equal(got, want) {
		t.Fatalf("%d records %.200s, want %d %.200s", len(got), fmt.Sprintf("%q", got), len(want), fmt.Sprintf("%q", want))
	}
}

func release(t *testing.T, b *z.Buffer) { succeed(t, b.Release()) }

func filesIn(t *testing.T, dir string) int {
	entries, err := os.ReadDir(dir)
	succeed(t, err)
	return len(entries)
}

// forEachKind runs test on each kind of buffer, and checks that it leaves nothing.
func forEachKind(t *testing.T, capacity int, test func(t *testing.T, b *z.Buffer)) {
	//nolint:unparam // the functions share one type
	for kind, open := range map[string]func(dir string) (*z.Buffer, error){
		"memory":     func(string) (*z.Buffer, error) { return z.NewBuffer(capacity, ""), nil },
		"auto":       func(dir string) (*z.Buffer, error) { return z.NewBuffer(capacity, "").WithAutoMmap(1000, dir), nil },
		"temporary":  func(dir string) (*z.Buffer, error) { return z.NewBufferTmp(dir, capacity) },
		"persistent": func(dir string) (*z.Buffer, error) { return z.NewBufferPersistent(filepath.Join(dir, "f"), capacity) },
	} {
		t.Run(kind, func(t *testing.T) {
			dir := t.TempDir()
			b, err := open(dir)
			succeed(t, err)
			test(t, b)
			succeed(t, errors.Join(b.Release(), b.Release()))
			equal(t, "the files left", filesIn(t, dir), map[string]int{"persistent": 1}[kind])
			equal(t, "NumAllocBytes", z.NumAllocBytes(), 0)
		})
	}
}

func fillAtRandom(b *z.Buffer, count int) (records []string) {
	random := rand.New(rand.NewPCG(uint64(count), 0))
	for range count {
		record := fmt.Sprintf("%x%0200d", random.Uint64(), 0)[:random.IntN(200)]
		records = append(records, record)
		if random.IntN(2) == 0 {
			b.WriteSlice([]byte(record))
		} else {
			_ = append(b.SliceAllocate(len(record))[:0], record...)
		}
	}
	return records
}

func TestBufferFormat(t *testing.T) {
	forEachKind(t, 0, func(t *testing.T, b *z.Buffer) {
		equal(t, "the offsets of an empty buffer", len(b.SliceOffsets()), 0)
		b.WriteSlice([]byte("ab"))
		b.WriteSlice(nil)
		const image = "\x00\x00\x00\x00\x00\x00\x00\x02ab\x00\x00\x00\x00\x00\x00\x00\x00"
		equal(t, "Bytes", string(b.Bytes()), image)
		equal(t, "Data", string(b.Data(0)), string(make([]byte, 8))+image+string(make([]byte, 38)))
		equal(t, "the figures", fmt.Sprint(b.StartOffset(), b.LenWithPadding(), b.LenNoPadding(), b.IsEmpty()), "8 26 18 false")
		for offset, want := range map[int]string{8: "[97 98] 18", 18: "[] -1", 26: "[] -1", 99: "[] -1"} {
			equal(t, "Slice", fmt.Sprint(b.Slice(offset)), want)
		}
		visits := 0
		succeed(t, b.SliceIterate(func([]byte) error { visits++; return nil }))
		equal(t, "the visits", visits, 1)
		equal(t, "f's error", b.SliceIterate(func([]byte) error { return io.ErrClosedPipe }), io.ErrClosedPipe)
		b.Reset()
		equal(t, "old bytes", string(b.Allocate(len(image))), image)
	})
}

func TestBufferGrowth(t *testing.T) {
	forEachKind(t, 0, func(t *testing.T, b *z.Buffer) {
		for _, step := range []struct{ n, capacity int }{{55, 64}, {1, 129}, {5000, 5258}} {
			fresh := b.Allocate(step.n)
			equal(t, "never-used bytes being zero", testkit.IsFilled(fresh, 0), true)
			testkit.Fill(fresh, 1)
			equal(t, "the capacity", len(b.Data(0)), step.capacity)
		}
		equal(t, "written bytes being kept", testkit.IsFilled(b.Bytes(), 1), true)
	})
}

func TestBufferCanBeWrittenToItself(t *testing.T) {
	forEachKind(t, 0, func(t *testing.T, b *z.Buffer) {
		want := []byte("abc")
		_, _ = b.Write(want)
		for range 10 {
			_, _ = b.Write(b.Bytes())
			b.WriteSlice(b.Bytes()[1:])
			want = append(want, want...)
			want = append(binary.BigEndian.AppendUint64(want, uint64(len(want)-1)), want[1:]...)
		}
		equal(t, "the bytes being right", bytes.Equal(b.Bytes(), want), true)
	})
}

func TestBufferMisuseChangesNothing(t *testing.T) {
	forEachKind(t, 0, func(t *testing.T, b *z.Buffer) {
		b.WriteSlice([]byte("bb"))
		b.WriteSlice([]byte("a"))
		for _, misuse := range []func(){
			func() { b.AllocateOffset(-1) },
			func() { b.Allocate(-1) },
			func() { b.SliceAllocate(-1) },
			func() { b.SliceAllocate(math.MaxInt) },
			func() { b.Data(65) },
			func() { b.SortSliceBetween(0, 27, less) },
			func() { b.SortSliceBetween(8, 26, less) },
			func() { b.SortSliceBetween(8, 20, less) },
			func() { b.SortSliceBetween(8, 35, less) },
		} {
			testkit.PanicsWith(t, memyard.ErrInvalidArgument, misuse)
		}
		testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { b.Grow(math.MaxInt) })
		b.WithMaxSize(35)
		testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { b.WriteSlice([]byte("x")) })
		testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { b.Grow(9) })
		b.WriteSlice(nil)
		wantRecords(t, b, "bb", "a", "")

		succeed(t, b.Release())
		for _, use := range []func(){func() { b.Bytes() }, func() { b.Slice(8) }, func() { b.Allocate(0) }, func() { b.SortSlice(less) }} {
			testkit.PanicsWith(t, memyard.ErrClosed, use)
		}
	})
}

func TestViewsAreReadAndSortedButNotWritten(t *testing.T) {
	b := z.NewBuffer(0, "t")
	defer release(t, b)
	b.WriteSlice([]byte("b"))
	b.WriteSlice([]byte("a"))
	view := z.NewBufferSlice(b.Bytes())
	view.SortSlice(less)
	succeed(t, errors.Join(view.Release(), new(z.Buffer).Release(), (*z.Buffer)(nil).Release()))
	wantRecords(t, view, "a", "b")
	equal(t, "a view's capacity", len(view.Data(0)), 18)
	for _, readOnly := range []*z.Buffer{view, z.NewBufferSlice(nil), {}} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { readOnly.Grow(0) })
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { _, _ = readOnly.Write([]byte("x")) })
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { readOnly.WithAutoMmap(1, "") })
	}
}

// FuzzView feeds a view what a corrupt peer might send.
func FuzzView(f *testing.F) {
	for _, length := range []uint64{0, 2, 3, 4, 1<<32 + 3, 1 << 63, math.MaxUint64 - 7} {
		f.Add(append(binary.BigEndian.AppendUint64(make([]byte, 8), length), "abc"...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b := z.NewBufferSlice(append(slices.Clone(data), "beyond the length"...)[:len(data)])
		whole := 0
		for _, record := range recordsOf(b) {
			whole += 8 + len(record)
		}
		err := b.SliceIterate(func([]byte) error { return nil })
		if whole > len(data) || errors.Is(err, io.ErrUnexpectedEOF) != (whole < len(data)) {
			t.Fatalf("records cover %d of %d bytes, and iterating gave %v", whole, len(data), err)
		}
		if err == nil {
			want := slices.Sorted(slices.Values(recordsOf(b)))
			b.SortSlice(less)
			wantRecords(t, b, want...)
		} else {
			testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { b.SortSlice(less) })
			equal(t, "the bytes", string(b.Bytes()), string(data))
		}
	})
}

func TestSortInATinyBuffer(t *testing.T) {
	for capacity := range 10 {
		forEachKind(t, capacity, func(t *testing.T, b *z.Buffer) {
			for _, record := range []string{"c", "a", ""} {
				b.WriteSlice([]byte(record))
			}
			b.SortSlice(less)
			wantRecords(t, b, "", "a", "c")
		})
	}
}

func TestSortMatchesAStableSort(t *testing.T) {
	forEachKind(t, 0, func(t *testing.T, b *z.Buffer) {
		want := fillAtRandom(b, 22_000)
		offsets := b.SliceOffsets()
		b.SortSliceBetween(offsets[100], offsets[200], less)
		slices.Sort(want[100:200])
		wantRecords(t, b, want...)

		b.SortSlice(func(x, y []byte) bool { return len(x) < len(y) })
		slices.SortStableFunc(want, func(x, y string) int { return len(x) - len(y) })
		wantRecords(t, b, want...)
	})
}

func TestABadComparatorLosesNothing(t *testing.T) {
	forEachKind(t, 0, func(t *testing.T, b *z.Buffer) {
		want := fillAtRandom(b, 12_000)
		random, calls := rand.New(rand.NewPCG(1, 0)), 0
		coin := func([]byte, []byte) bool { calls++; return random.IntN(2) == 0 }
		b.SortSlice(coin)
		testkit.PanicsWith(t, io.ErrClosedPipe, func() {
			b.SortSlice(func(x, y []byte) bool {
				if calls -= 2; calls < 0 {
					panic(io.ErrClosedPipe)
				}
				return less(x, y)
			})
		})
		b.SortSlice(less)
		slices.Sort(want)
		wantRecords(t, b, want...)
	})
}

func TestAFileBackedSortKeepsItsScratchInAFile(t *testing.T) {
	dir := t.TempDir()
	z.SetTmpDir(dir)
	defer z.SetTmpDir("")
	b, err := z.NewBufferTmp("", 0)
	succeed(t, err)
	defer release(t, b)
	fillAtRandom(b, 22_000)
	files := 0
	b.SortSlice(func(x, y []byte) bool {
		if files == 0 {
			files = filesIn(t, dir)
			equal(t, "NumAllocBytes", z.NumAllocBytes(), 0)
		}
		return less(x, y)
	})
	equal(t, "the files during and after the sort", fmt.Sprint(files, filesIn(t, dir)), "2 1")
}

func TestPersistentBufferIsReopened(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	succeed(t, os.WriteFile(path, []byte("abc"), 0o666)) // shorter than the padding
	b, err := z.NewBufferPersistent(path, 0)
	succeed(t, err)
	want := fillAtRandom(b, 100)
	saved, capacity := b.LenNoPadding(), len(b.Data(0))
	succeed(t, b.Release())

	b, err = z.NewBufferPersistent(path, 1<<20)
	succeed(t, err)
	defer release(t, b)
	equal(t, "the start", fmt.Sprint(b.IsEmpty(), len(b.Data(0))), fmt.Sprint(true, capacity))
	b.AllocateOffset(saved)
	wantRecords(t, b, want...)
}

// attempt returns the error that f panics with, or nil.
func attempt(f func()) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = recovered.(error)
		}
	}()
	f()
	return nil
}

func TestEachFileOperationFailsInTurn(t *testing.T) {
	record := bytes.Repeat([]byte("x"), 100<<10)
	for firstBad, failed := 0, true; failed; firstBad++ {
		dir := t.TempDir()
		b := z.NewBuffer(0, "t").WithAutoMmap(1000, dir)
		var want []string
		calls := 0
		restore := vmem.FailWhen(func() bool { calls++; return calls > firstBad })
		err := attempt(func() {
			for i := range 24 {
				b.WriteSlice(record[i:])
				want = append(want, string(record[i:]))
			}
			b.SortSlice(less)
			slices.Sort(want)
		})
		restore()
		if failed = err != nil; failed && !errors.Is(err, vmem.ErrInjected) || !failed && firstBad < 10 {
			t.Fatalf("failing from call %d on gave %v", firstBad, err)
		}
		b.WriteSlice(record)
		wantRecords(t, b, append(want, string(record))...)
		succeed(t, b.Release())
		equal(t, "the files left", filesIn(t, dir), 0)
	}
}

// Growth does not carry such bytes along, and a record's length may land on them.
func TestWritingOwnBytesFromPastTheLength(t *testing.T) {
	const capacity = 64
	for offset := 8; offset < capacity; offset++ {
		for _, asRecord := range []bool{false, true} {
			b := z.NewBuffer(capacity, "t")
			b.Allocate(4)
			own := b.Data(offset)
			testkit.Fill(own, 'x')
			if asRecord {
				b.WriteSlice(own)
			} else {
				_, _ = b.Write(own)
			}
			got := string(b.Bytes()[b.LenNoPadding()-len(own):])
			release(t, b)
			equal(t, "what was written", got, strings.Repeat("x", len(own)))
		}
	}
}
