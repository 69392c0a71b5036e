package zbench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	theirs "github.com/dgraph-io/ristretto/v2/z"

	ours "github.com/memyard/memyard/compat/z"
)

// buffer is the part of the two Buffer types that has the same Go types.
type buffer interface {
	sortable
	io.Writer
	Allocate(n int) []byte
	AllocateOffset(n int) int
	SliceAllocate(sz int) []byte
	Grow(n int)
	Reset()
	Bytes() []byte
	Data(offset int) []byte
	Slice(offset int) ([]byte, int)
	SliceOffsets() []int
	StartOffset() int
	LenWithPadding() int
	LenNoPadding() int
	IsEmpty() bool
}

// A library makes the buffers of one of the two packages.
type library struct {
	memory      func(capacity, mmapAbove int, dir string) buffer
	temporary   func(dir string, capacity int) (buffer, error)
	persistent  func(path string, capacity int) (buffer, error)
	view        func(data []byte) buffer
	sortBetween func(b buffer, start, end int)
}

var libraries = [2]library{
	{
		func(n, above int, dir string) buffer { return ours.NewBuffer(n, "t").WithAutoMmap(above, dir) },
		func(dir string, n int) (buffer, error) { return ours.NewBufferTmp(dir, n) },
		func(path string, n int) (buffer, error) { return ours.NewBufferPersistent(path, n) },
		func(data []byte) buffer { return ours.NewBufferSlice(data) },
		func(b buffer, start, end int) { b.(*ours.Buffer).SortSliceBetween(start, end, less) },
	},
	{
		func(n, above int, dir string) buffer { return theirs.NewBuffer(n, "t").WithAutoMmap(above, dir) },
		func(dir string, n int) (buffer, error) { return theirs.NewBufferTmp(dir, n) },
		func(path string, n int) (buffer, error) { return theirs.NewBufferPersistent(path, n) },
		func(data []byte) buffer { return theirs.NewBufferSlice(data) },
		func(b buffer, start, end int) { b.(*theirs.Buffer).SortSliceBetween(start, end, less) },
	},
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func randomBytes(random *rand.Rand) []byte {
	b := make([]byte, random.IntN(1<<random.IntN(11)))
	for i := range b {
		b[i] = byte(random.Uint32())
	}
	return b
}

// change makes one random call, which leaves b a whole number of records.
func (l library) change(b buffer, random *rand.Rand) {
	record := randomBytes(random)
	switch op := random.IntN(40); {
	case op < 15:
		b.WriteSlice(record)
	case op < 25:
		copy(b.SliceAllocate(len(record)), record)
	case op < 31:
		part := l.memory(0, 0, "")
		part.WriteSlice(record)
		if raw := part.Bytes(); op < 27 {
			_, _ = b.Write(raw)
		} else if op < 29 {
			copy(b.Allocate(len(raw)), raw)
		} else {
			copy(b.Data(b.AllocateOffset(len(raw))), raw)
		}
		_ = part.Release()
	case op < 34:
		b.Grow(len(record))
	case op < 36:
		b.SortSlice(less)
	case op < 39:
		bounds := append(b.SliceOffsets(), b.LenWithPadding())
		if !b.IsEmpty() {
			l.sortBetween(b, bounds[random.IntN(len(bounds))], bounds[random.IntN(len(bounds))])
		}
	default:
		b.Reset()
	}
}

// describe returns all that a reader can see of b.
func describe(b buffer) string {
	text := fmt.Appendln(nil, b.StartOffset(), b.LenWithPadding(), b.LenNoPadding(), b.IsEmpty())
	if !b.IsEmpty() { // the original lists an offset in an empty buffer
		for _, offset := range append(b.SliceOffsets(), b.LenWithPadding()) {
			record, next := b.Slice(offset)
			text = append(fmt.Appendln(text, offset, next), record...)
		}
	}
	_ = b.SliceIterate(func(record []byte) error {
		text = append(append(text, '|'), record...)
		return nil
	})
	return string(append(text, b.Bytes()...))
}

// changeBoth makes the same calls on a buffer of each library.
func changeBoth(t *testing.T, seed uint64, pair [2]buffer) {
	t.Helper()
	for step := range uint64(150) {
		for i, l := range libraries {
			l.change(pair[i], rand.New(rand.NewPCG(seed, step)))
		}
		if describe(pair[0]) != describe(pair[1]) || !bytes.Equal(pair[0].Data(0), pair[1].Data(0)) {
			t.Fatalf("seed %d: the buffers differ after step %d", seed, step)
		}
	}
	if describe(libraries[0].view(pair[1].Bytes())) != describe(libraries[1].view(pair[0].Bytes())) {
		t.Fatalf("seed %d: each reads the other's bytes differently", seed)
	}
}

func TestBuffersAgree(t *testing.T) {
	dir := t.TempDir()
	for seed := range uint64(60) {
		var pair [2]buffer
		for i, l := range libraries {
			if capacity := int(seed * seed); seed%3 < 2 {
				pair[i] = l.memory(capacity, int(seed%3)*4000, dir)
			} else {
				var err error
				pair[i], err = l.temporary(dir, capacity)
				check(t, err)
			}
		}
		changeBoth(t, seed, pair)
		check(t, pair[0].Release())
		check(t, pair[1].Release())
	}
}

func TestEachReopensTheOthersFile(t *testing.T) {
	for seed := range uint64(5) {
		dir := t.TempDir()
		paths := [2]string{filepath.Join(dir, "a"), filepath.Join(dir, "b")}
		saved, seen := 0, ""
		for round := range uint64(4) {
			var pair [2]buffer
			for i, l := range libraries {
				var err error
				pair[i], err = l.persistent(paths[i], 100)
				check(t, err)
				if pair[i].AllocateOffset(saved); round > 0 && describe(pair[i]) != seen {
					t.Fatalf("seed %d: library %d reads other records than were written", seed, i)
				}
			}
			changeBoth(t, 100*seed+round, pair)
			saved, seen = pair[0].LenNoPadding(), describe(pair[0])
			check(t, pair[0].Release())
			check(t, pair[1].Release())
			wantSameFiles(t, paths[0], paths[1])
			slices.Reverse(paths[:])
		}
	}
}

func wantSameFiles(t *testing.T, x, y string) {
	t.Helper()
	first, err := os.ReadFile(x)
	check(t, err)
	second, err := os.ReadFile(y)
	check(t, err)
	if !bytes.Equal(first, second) {
		t.Fatalf("files of %d and %d bytes differ", len(first), len(second))
	}
}

func TestMappedFilesAgree(t *testing.T) {
	dir := t.TempDir()
	a, errA := ours.OpenMmapFile(filepath.Join(dir, "a"), os.O_RDWR|os.O_CREATE, 10)
	b, errB := theirs.OpenMmapFile(filepath.Join(dir, "b"), os.O_RDWR|os.O_CREATE, 10)
	if a == nil || b == nil || errA.Error() != errB.Error() {
		t.Fatal(errA, errB)
	}
	random, offset := rand.New(rand.NewPCG(1, 0)), 0
	for range 500 {
		record := randomBytes(random)
		x, nextA, errA := a.AllocateSlice(len(record), offset)
		y, nextB, errB := b.AllocateSlice(len(record), offset)
		check(t, errors.Join(errA, errB))
		copy(x, record)
		copy(y, record)
		if nextA != nextB || len(a.Data) != len(b.Data) || !bytes.Equal(a.Slice(offset), b.Slice(offset)) {
			t.Fatalf("the files differ after a record of %d bytes at %d", len(record), offset)
		}
		offset = nextA
	}
	check(t, errors.Join(a.Close(int64(offset)), b.Close(int64(offset))))
	wantSameFiles(t, a.Fd.Name(), b.Fd.Name())
}

func TestAllocatorsAgree(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		first := random.IntN(5000)
		a, b := ours.NewAllocator(first, "t"), theirs.NewAllocator(first, "t")
		sizes := make([]int, 200)
		for i := range sizes {
			sizes[i] = random.IntN(1 << random.IntN(16))
		}
		for range 2 {
			for i, n := range sizes {
				if i%3 == 0 {
					_, _ = a.AllocateAligned(n), b.AllocateAligned(n)
				} else {
					_, _ = a.Allocate(n), b.Allocate(n)
				}
				if a.Size() != b.Size() || a.Allocated() != b.Allocated() {
					t.Fatalf("seed %d, call %d: ours is\n%v\nand theirs\n%v", seed, i, a, b)
				}
			}
			a.Reset()
			b.Reset()
		}
		// How the original rounds half a KiB depends on its version of go-humanize.
		if a.Allocated()%1024 == 0 && ours.Allocators() != theirs.Allocators() {
			t.Errorf("%q is not %q", ours.Allocators(), theirs.Allocators())
		}
		a.Release()
		b.Release()
	}
}
