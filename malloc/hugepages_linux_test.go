package malloc

import (
	"math/bits"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// withAndWithoutHugePages runs a test in a process of its own, and in one to which the kernel gives none.
func withAndWithoutHugePages(t *testing.T, test func(t *testing.T)) {
	if !vmem.HasHugePages() || testkit.IsEmulated() {
		t.Skip("no huge pages, or an emulator that ignores advice about them")
	}
	t.Run("given", func(t *testing.T) { testkit.Isolate(t, func() { test(t) }) })
	t.Run("declined", func(t *testing.T) {
		testkit.Isolate(t, func() {
			if err := unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0); err != nil {
				t.Skip(err)
			}
			test(t)
		})
	})
}

// kernelFigure returns the number after a name in a file of /proc.
func kernelFigure(t *testing.T, path, name string) int64 {
	text, _ := os.ReadFile(path)
	match := regexp.MustCompile(`(?m)^` + name + `:? +(\d+)`).FindSubmatch(text)
	if match == nil {
		t.Skipf("%s has no %s", path, name)
	}
	n, _ := strconv.ParseInt(string(match[1]), 10, 64)
	return n
}

func grow(h *Heap, total, size int, use func([]byte)) (blocks [][]byte) {
	for range total / size {
		b := h.Alloc(size)
		use(b)
		blocks = append(blocks, b)
	}
	return blocks
}

// fetched returns the bytes of h's segments that came from fetchHugePages and are whole.
func fetched(h *Heap) (n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for seg := h.segments.head; seg != nil; seg = seg.links[heapLink].next {
		n += bits.OnesCount64(seg.unsplit.Load()) * hugepage.Size
	}
	return n
}

func TestOnlyALargeHeapInFullUseGrowsAhead(t *testing.T) {
	withAndWithoutHugePages(t, func(t *testing.T) {
		const large, more = hugepage.LargeOwner, 32 << 20
		firstPage := func(b []byte) { b[0] = 1 }
		for _, size := range []int{4000, 32 << 10, 1 << 20, 8 << 20} {
			h := newTestHeap(t, Options{})
			h.sweeping.Lock() // no tick splits a huge page meanwhile
			if grow(h, large-segmentSize, size, touch); fetched(h) != 0 {
				t.Errorf("a small heap of %d B blocks took huge pages", size)
			}
			if grow(h, more, size, touch); size < segmentSize && fetched(h) < more/2 {
				t.Errorf("a large heap of %d B blocks took only %d bytes in huge pages", size, fetched(h))
			}
			if size >= 1<<20 {
				before := testkit.RSS(t)
				grow(h, 8<<20, size, firstPage)
				if grown := testkit.RSS(t) - before; grown < 2<<20 {
					t.Errorf("blocks of %d B added %d bytes after full use", size, grown)
				}
				grow(h, 256<<20, size, firstPage)
				h.Alloc(256 << 20)[0] = 1
				if grown := testkit.RSS(t) - before; grown > 20<<20 {
					t.Errorf("sparse blocks of %d B added %d bytes after full ones", size, grown)
				}
			}
			h.sweeping.Unlock()
			_ = h.Close()
		}
	})
}

// Each processor begins a span of its own for each small class, and may never fill it.
func TestSpansThatAreBarelyBegunAreNoFullUse(t *testing.T) {
	withAndWithoutHugePages(t, func(t *testing.T) {
		h := newTestHeap(t, Options{})
		h.Alloc(hugepage.LargeOwner)
		xunsafe.HideSync()
		defer xunsafe.ShowSync()
		for processor := range maxShards {
			for class := 1; classes[class].size <= 1<<10; class++ {
				if _, err := h.takeBlocks(h.shardFor(processor, class), class, make([]smallBlock, 1)); err != nil {
					t.Fatal(err)
				}
			}
		}
		if fetched(h) != 0 {
			t.Errorf("the heap took %d bytes in huge pages", fetched(h))
		}
	})
}

func TestSparseBlocksBetweenFullOnesStayOutOfRSS(t *testing.T) {
	withAndWithoutHugePages(t, func(t *testing.T) {
		const full, slack = 96 << 20, 20 << 20
		for _, c := range []struct{ size, inARow, sparseSize int }{
			{1 << 20, 1, 1 << 20}, {4 << 20, 1, 4 << 20}, {8 << 20, 1, 16 << 20}, {8 << 20, 3, 16 << 20}, {6 << 20, 2, 6 << 20},
		} {
			h, before := newTestHeap(t, Options{}), testkit.RSS(t)
			for range full / (c.size * c.inARow) {
				grow(h, c.size*c.inARow, c.size, touch)
				h.Alloc(c.sparseSize)[0] = 1
			}
			if grown := testkit.RSS(t) - before; grown > full+slack {
				t.Errorf("%+v: %d bytes are resident, and %d were touched", c, grown, full)
			}
			_ = h.Close()
		}
	})
}

func TestPartsOfHugePagesGoBackForGood(t *testing.T) {
	withAndWithoutHugePages(t, func(t *testing.T) {
		const rollup, slack = "/proc/self/smaps_rollup", 4 << 20
		anonymous := func() int64 { return kernelFigure(t, rollup, "Anonymous") << 10 }
		huge := func() int64 { return kernelFigure(t, rollup, "AnonHugePages") << 10 / hugepage.Size }
		for _, size := range []int{4000, 256 << 10} {
			h, before := newTestHeap(t, Options{}), anonymous()
			h.sweeping.Lock()
			blocks := grow(h, 2*hugepage.LargeOwner, size, touch)
			if grown := anonymous() - before; grown > h.Stats().Committed+slack {
				t.Errorf("%d bytes are resident, with %+v", grown, h.Stats())
			}
			for i, b := range blocks {
				if i%((1<<20)/size) != 0 { // a block stays in each huge page
					h.Free(b)
				}
			}
			whole, splits := huge(), kernelFigure(t, "/proc/vmstat", "thp_split_page")
			h.sweeping.Unlock()
			h.Trim()
			if s, grown := h.Stats(), anonymous()-before; s.Committed > s.Live+slack || grown > s.Committed+slack || fetched(h) != 0 {
				t.Errorf("%d bytes are resident, with %+v", grown, s)
			}
			// Other processes can only add to the count. The kernel may pass over a page that is busy.
			if split := kernelFigure(t, "/proc/vmstat", "thp_split_page") - splits; split < (whole-huge())/2 {
				t.Errorf("the kernel split %d of %d huge pages, and keeps all of the others", split, whole-huge())
			}
			if smaps, _ := os.ReadFile("/proc/self/smaps"); strings.Contains(string(smaps), " hg ") {
				t.Error("the kernel is still asked for huge pages, and would fill the gaps")
			}
			_ = h.Close()
		}
	})
}

func TestHugePagesTakeNothingFromABudget(t *testing.T) {
	withAndWithoutHugePages(t, func(t *testing.T) {
		runtime.GOMAXPROCS(1) // a move to another processor would start a span there, and change the count
		fill := func(policy hugepage.Policy, size int) (count int) {
			budget := memyard.NewBudget(2*hugepage.LargeOwner + 12345)
			h := newTestHeap(t, Options{Budget: budget, NoCaches: true})
			defer h.Close()
			h.policy = policy
			for b, err := h.TryAlloc(size); err == nil; b, err = h.TryAlloc(size) {
				touch(b)
				count++
			}
			checkMetadata(t, h, count)
			return count
		}
		for _, size := range []int{3000, 250_000} {
			if with, without := fill(hugepage.WhenLarge, size), fill(hugepage.Never, size); with != without {
				t.Errorf("%d blocks of %d B fit with huge pages, and %d without", with, size, without)
			}
		}
	})
}

func TestBlocksInHugePagesAreZeroAndKeepTheirBytes(t *testing.T) {
	withAndWithoutHugePages(t, func(t *testing.T) {
		h, random := newTestHeap(t, Options{}), rand.New(rand.NewPCG(5, 5))
		stamp := func(b []byte) byte { return byte(len(b)) | 1 }
		fill := func(b []byte) { testkit.Fill(b, stamp(b)) }
		blocks, everFetched := grow(h, hugepage.LargeOwner, 1<<20, fill), 0
		for step := range max(scaled(3000), 1000) {
			size, i := 1+random.IntN(1<<(12+random.IntN(9))), random.IntN(len(blocks))
			old := blocks[i]
			if !testkit.IsFilled(old, stamp(old)) {
				t.Fatalf("step %d: a block lost its bytes", step)
			}
			switch roll := random.IntN(200); {
			case roll < 120:
				b := h.Alloc(size)
				if !testkit.IsFilled(b, 0) {
					t.Fatalf("step %d: a new block is not zero", step)
				}
				fill(b)
				blocks = append(blocks, b)
			case roll < 150:
				oldStamp, kept := stamp(old), min(size, len(old))
				b := h.Realloc(old, size)
				if !testkit.IsFilled(b[:kept], oldStamp) || !testkit.IsFilled(b[kept:], 0) {
					t.Fatalf("step %d: a resized block has wrong bytes", step)
				}
				fill(b)
				blocks[i] = b
			case roll < 196:
				h.Free(old)
				blocks = slices.Delete(blocks, i, i+1)
			case roll < 199:
				tickNow(h)
			default:
				h.Trim()
			}
			everFetched = max(everFetched, fetched(h))
		}
		if checkMetadata(t, h, len(blocks)); everFetched == 0 {
			t.Error("the heap took no huge page")
		}
	})
}

func TestGrowingSurvivesBlocksThatTheirUserProtected(t *testing.T) {
	withAndWithoutHugePages(t, func(t *testing.T) {
		h := newTestHeap(t, Options{})
		grow(h, 2*hugepage.LargeOwner, 1<<20, func(b []byte) {
			if err := unix.Mprotect(b, unix.PROT_NONE); err != nil {
				t.Fatal(err)
			}
		})
		if fetched(h) != 0 {
			t.Error("blocks that cannot be read counted as written")
		}
	})
}

// Discarding a part of a whole huge page frees nothing, and writing there again takes more memory,
// which neither RSS nor the budget shows.
func TestZeroingDiscardsNoPartOfAHugePage(t *testing.T) {
	withAndWithoutHugePages(t, func(t *testing.T) {
		reuses := map[string]func(h *Heap, b []byte) []byte{
			"reused":  func(h *Heap, b []byte) []byte { h.Free(b); return h.Alloc(len(b)) },
			"emptied": func(h *Heap, b []byte) []byte { return h.Realloc(b[:0], len(b)) },
			"grown":   func(h *Heap, b []byte) []byte { return h.Realloc(b[:0], 5*len(b)) },
		}
		for name, reuse := range reuses {
			for _, size := range []int{segmentSize, 9 << 20, largestFetchedBlock} {
				if name == "grown" && size == segmentSize {
					continue // it is copied
				}
				h := newTestHeap(t, Options{})
				h.sweeping.Lock()
				grow(h, hugepage.LargeOwner+size, size, touch)
				b := h.Alloc(size)
				for i := 0; i < size; i += 256 << 10 {
					b[i] = 1
				}
				before := testkit.RSS(t)
				b = reuse(h, b)
				if fallen := before - testkit.RSS(t); fallen > 1<<20 {
					t.Errorf("zeroing the %s block of %d B discarded %d B", name, size, fallen)
				}
				if !testkit.IsFilled(b, 0) {
					t.Errorf("the %s block of %d B is not zero", name, size)
				}
				h.sweeping.Unlock()
				_ = h.Close()
			}
		}
	})
}

func TestShrinkingAHugeBlockSplitsItsHugePage(t *testing.T) {
	withAndWithoutHugePages(t, func(t *testing.T) {
		const size, kept = 8 << 20, 5 << 20
		huge := func() int64 { return kernelFigure(t, "/proc/self/smaps_rollup", "AnonHugePages") << 10 }
		h := newTestHeap(t, Options{})
		grow(h, hugepage.LargeOwner, size, touch)
		before := huge()
		b := h.Alloc(size)
		testkit.Fill(b, 7)
		wasWhole, splits := huge()-before == size, kernelFigure(t, "/proc/vmstat", "thp_split_page")
		if b = h.Realloc(b, kept); !testkit.IsFilled(b, 7) {
			t.Error("the block lost its bytes")
		}
		if wasWhole && kernelFigure(t, "/proc/vmstat", "thp_split_page") == splits {
			t.Error("the kernel keeps all of the huge page in which the block ends")
		}
		if whole := segmentOf(startOf(b)).unsplit.Load(); whole != 0b11 {
			t.Errorf("the huge pages %b count as whole", whole)
		}
	})
}
