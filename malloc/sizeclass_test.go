package malloc

import (
	"math/rand/v2"
	"testing"
)

func TestClassesFitTheirFields(t *testing.T) {
	cached := 0
	for class := 1; class < classCount; class++ {
		c := classes[class]
		cached += 2*c.batch + 1
		if c.size%minAlign != 0 || c.units > 64 || c.pages > 8 || c.size-classes[class-1].size > maxSlack {
			t.Errorf("class %d: %+v", class, c)
		}
		w := spanWord(class, segmentPages-c.pages, maxShards-1, unitCount-c.units)
		if w.class() != class || w.firstPage() != segmentPages-c.pages || w.shard() != maxShards-1 || w.firstUnit() != unitCount-c.units {
			t.Errorf("class %d does not survive its page word", class)
		}
		start := uintptr(w.firstPage() * pageSize)
		for offset := 0; offset < c.pages*pageSize; offset += minAlign {
			index := int(w.stateIndex(start+uintptr(offset))) - w.firstUnit()*unitBlocks
			if index >= c.units*unitBlocks || offset%c.size == 0 && index != offset/c.size<<c.spread {
				t.Fatalf("class %d: offset %d has index %d", class, offset, index)
			}
		}
	}
	if classes[classCount-1].size != maxSmall || cached != cacheBlocks-1 {
		t.Errorf("the last class is %+v, and a cache needs %d blocks", classes[classCount-1], cached)
	}
}

func TestClassIsTheSmallestThatFits(t *testing.T) {
	for n := 1; n <= maxSmall; n++ {
		class := classOf(n)
		if classes[class].size < n || classes[class-1].size >= n {
			t.Fatalf("%d bytes get class %+v", n, classes[class])
		}
		for align := 1; align <= pageSize; align *= 2 {
			if class := alignedClassOf(n, align); class != 0 && classes[class].size-n > maxSlack {
				t.Fatalf("%d bytes aligned to %d leave too much slack for a state", n, align)
			}
		}
	}
}

func TestRunsAgainstBitByBitSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		first := random.IntN(64)
		mask := random.Uint64()&random.Uint64() | runMask(first, random.IntN(65-first))
		longest := 0
		for count := 1; count <= 64; count++ {
			want := 64
			for start := 64 - count; start >= 0; start-- {
				if run := runMask(start, count); mask&run == run {
					want, longest = start, count
				}
			}
			if got := findRun(mask, count); got != want {
				t.Fatalf("findRun(%#x, %d) = %d, want %d", mask, count, got, want)
			}
		}
		if got := longestRun(mask); got != longest {
			t.Fatalf("longestRun(%#x) = %d, want %d", mask, got, longest)
		}
	}
}
