package ranges

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// All sizes from classStart up to classStart+classWidth are in one class.
const classStart, classWidth, stride = 4096, 128, 8192

// withHoles returns a full allocator but for holes of the given sizes, the first of which
// is the last in its list.
func withHoles(sizes []int64) *FreeList {
	b := new(FreeList)
	b.Init(int64(len(sizes)+1) * stride)
	b.Take(int64(len(sizes)+1) * stride)
	for i, size := range sizes {
		b.Free(int64(i)*stride, int64(i)*stride+size)
	}
	return b
}

func TestFitBehindManySmallerHolesIsNotLinear(t *testing.T) {
	const count = 20_000
	for name, sizeOf := range map[string]func(i int64) int64{
		"two sizes":  func(i int64) int64 { return classStart + max(1-2*i/count, 0) },
		"descending": func(i int64) int64 { return classStart + (count-1-i)*classWidth/count },
		"scattered":  func(i int64) int64 { return classStart + i*7919%classWidth },
	} {
		var sizes []int64
		for i := range int64(count) {
			sizes = append(sizes, sizeOf(i))
		}
		b := withHoles(sizes)
		slices.Sort(sizes)
		for _, size := range slices.Backward(sizes) {
			if _, ok := b.Take(size); !ok {
				t.Fatalf("%s: no fit for %d", name, size)
			}
		}
		if b.searchSteps > 40*count {
			t.Errorf("%s: %d allocations took %d steps", name, count, b.searchSteps)
		}
	}
}

func TestHeapsAgreeWithAModel(t *testing.T) {
	for seed := range uint64(8) {
		rng := rand.New(rand.NewPCG(seed, 2))
		sizes := make([]int64, 400) // of the hole at each multiple of stride
		for i := range sizes {
			sizes[i] = classStart + rng.Int64N(classWidth/2)
		}
		b := withHoles(sizes)
		for step := range 3000 {
			i := rng.Int64N(int64(len(sizes)))
			at, size := i*stride, classStart+rng.Int64N(classWidth)
			switch {
			case rng.IntN(4) == 0:
				found, _ := b.Find(size)
				start, ok := b.Take(size)
				if ok != (slices.Max(sizes) >= size) || start != found || ok && sizes[start/stride] < size {
					t.Fatalf("seed %d: taking %d gave %d, %v", seed, size, start, ok)
				}
				if ok {
					b.TakeAt(start+size, start+max(sizes[start/stride], size+1))
					sizes[start/stride] = 0
				}
			case sizes[i] == 0:
				sizes[i] = classStart + rng.Int64N(classWidth/2)
				b.Free(at, at+sizes[i])
			case rng.IntN(2) == 0:
				if end := at + sizes[i]; !b.Extend(end, end+1) {
					b.Free(end, end+1)
				}
				sizes[i]++
			case step%4 == 0:
				b.TakeAt(at, at+sizes[i])
				sizes[i] = 0
			}
			if step%50 == 0 {
				freeHoles(t, b)
			}
		}
		if b.firstChild == nil {
			t.Errorf("seed %d made no heap", seed)
		}
	}
}
