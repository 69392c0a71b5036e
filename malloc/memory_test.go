package malloc

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func needsMappings(t *testing.T) {
	if !vmem.IsMapped {
		t.Skip("Go memory stands in for mappings here")
	}
}

func goHeapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func touch(b []byte) {
	for i := 0; i < len(b); i += 4096 {
		b[i] = 1
	}
}

func TestGoHeapStaysSmall(t *testing.T) {
	skipIfShort(t)
	needsMappings(t)
	h := newTestHeap(t, Options{})
	before := goHeapBytes()
	for _, n := range []int{64, 4096, 1 << 20, 64 << 20} {
		for range (64 << 20) / n {
			touch(h.AllocUninit(n))
		}
	}
	if grown := goHeapBytes() - before; grown >= 2<<20 {
		t.Errorf("the Go heap grew by %d bytes for 256 MiB", grown)
	}
}

func TestNoSizeWastesMoreThanAQuarter(t *testing.T) {
	for n := 128; n <= 1<<20; n++ {
		occupied := float64(xunsafe.AlignUp(n, 4096))
		if n <= maxSmall {
			c := classes[classOf(n)]
			occupied = float64(c.pages*pageSize+c.units*(unitStateSize+8)) / float64(c.blocks)
		}
		if occupied > 1.25*float64(n) {
			t.Fatalf("%d bytes occupy %.0f", n, occupied)
		}
	}
	needsMappings(t)
	for n := 129; n <= 1<<20; n += n / 9 {
		if n > maxSmall && n < 5*vmem.PageSize() {
			continue // OS pages are too coarse here
		}
		h, count := newTestHeap(t, Options{}), (8<<20)/n
		for range count {
			h.AllocUninit(n)
		}
		if s := h.Stats(); float64(s.Committed) > 1.25*float64(s.Live) {
			t.Errorf("blocks of %d bytes: %+v", n, s)
		}
		_ = h.Close()
	}
}

func TestNoGoAllocationOnceWarm(t *testing.T) {
	needsMappings(t)
	h := newTestHeap(t, Options{})
	warm(h)
	for n := 128; n <= 16<<20; n += n / 7 {
		if allocs := testing.AllocsPerRun(50, func() { h.Free(h.AllocUninit(n)) }); allocs != 0 {
			t.Errorf("a pair of %d bytes makes %v Go allocations", n, allocs)
		}
	}
}

func TestSmallHeapIsCheap(t *testing.T) {
	needsMappings(t)
	const heaps = 200
	before := goHeapBytes()
	for range heaps {
		h := newTestHeap(t, Options{})
		h.Alloc(100)
		if committed := h.Stats().Committed; committed > int64(4*vmem.PageSize()) {
			t.Fatalf("one block commits %d bytes", committed)
		}
	}
	if each := (goHeapBytes() - before) / heaps; each > 20<<10 {
		t.Errorf("a heap takes %d bytes of Go memory", each)
	}
}

func TestLargeBlocksAreLazy(t *testing.T) {
	skipIfShort(t)
	testkit.Isolate(t, func() {
		before := testkit.RSS(t)
		h := newTestHeap(t, Options{})
		// The later rounds reuse blocks that were hardly touched.
		for range 3 {
			blocks := [][]byte{h.Alloc(100 << 20)}
			for range 100 {
				blocks = append(blocks, h.Alloc(1<<20))
			}
			if grown := testkit.RSS(t) - before; grown > 16<<20 {
				t.Fatalf("200 MiB of untouched blocks cost %d bytes of RSS", grown)
			}
			for _, b := range blocks {
				if b[len(b)/2] != 0 {
					t.Fatal("a reused block is not zero")
				}
				b[len(b)/2] = 1
				h.Free(b)
			}
			if runtime.GOOS == "windows" {
				break // where a reused block is cleared in full
			}
		}
	})
}

func TestOnlyPagesThatWereInFullUseComeBackAtOnce(t *testing.T) {
	needsMappings(t)
	if runtime.GOOS != "linux" || vmem.PageSize() > 16<<10 || testkit.IsEmulated() {
		t.Skip("needs Linux with small pages")
	}
	withoutStops(t, func() {
		const size = 16 << 20
		h := newTestHeap(t, Options{})
		// regrow returns the RSS of new blocks, which it then uses, frees and lets go back.
		regrow := func(use func([]byte)) (grown int64) {
			var blocks [][]byte
			before := testkit.RSS(t)
			for range size >> 20 {
				blocks = append(blocks, h.Alloc(1<<20-100))
			}
			grown = testkit.RSS(t) - before
			for _, b := range blocks {
				if b[0] != 0 || b[vmem.PageSize()] != 0 {
					t.Error("a block is not zero")
				}
				use(b)
				h.Free(b)
			}
			tickAll()
			tickAll()
			return grown
		}
		sparsely := func(b []byte) { b[0] = 1 }
		regrow(touch)
		afterFullUse, afterSparseUse := regrow(sparsely), regrow(sparsely)
		if afterSparseUse > size/4 {
			t.Errorf("untouched blocks cost %d bytes after sparse use", afterSparseUse)
		}
		probe := h.Alloc(size)
		before := testkit.RSS(t)
		if vmem.Populate(probe); testkit.RSS(t)-before > size/2 && afterFullUse < size/2 { // old kernels cannot
			t.Errorf("only %d bytes came back", afterFullUse)
		}
	})
}

func tickerIsRunning() bool {
	ticker.mu.Lock()
	defer ticker.mu.Unlock()
	return ticker.running
}

func TestIdleMemoryStaysBoundedAndGoesBack(t *testing.T) {
	skipIfShort(t)
	testkit.Isolate(t, func() {
		before, goroutines := testkit.RSS(t), runtime.NumGoroutine()
		h := newTestHeap(t, Options{})
		for n := 1 << 20; n <= 64<<20; n += 64 << 10 {
			b := h.AllocUninit(n)
			if n%(16<<20) == 0 {
				touch(b)
			}
			h.Free(b)
			if committed := h.Stats().Committed; committed > mostIdleHugeBytes+2*segmentSize {
				t.Fatalf("%d idle bytes after freeing %d", committed, n)
			}
		}
		testkit.Eventually(t, "the large blocks are given back", func() bool {
			warm(h)
			h.Free(h.Alloc(1024))
			return h.Stats().Committed < 1<<20+8*cacheSize && testkit.RSS(t)-before < 16<<20
		})
		testkit.Eventually(t, "nothing is left behind", func() bool {
			return !tickerIsRunning() && runtime.NumGoroutine() <= goroutines
		})
		if committed := h.Stats().Committed; committed > 2*segmentHeaderSize {
			t.Errorf("an idle, empty heap has %d bytes committed", committed)
		}
	})
}

func TestIdlePagesInsideSpansAndCachesGoBack(t *testing.T) {
	for name, release := range map[string]func(*testing.T, *Heap, func() bool){
		"by itself": func(t *testing.T, _ *Heap, done func() bool) { testkit.Eventually(t, "pages are given back", done) },
		"on several goroutines": func(t *testing.T, _ *Heap, done func() bool) {
			testkit.Eventually(t, "pages are given back", done)
		},
		"on Trim": func(t *testing.T, h *Heap, done func() bool) {
			if h.Trim(); !done() {
				t.Errorf("still %+v", h.Stats())
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "on several goroutines" {
				skipIfShort(t)
			}
			testkit.Isolate(t, func() {
				if name == "on several goroutines" {
					longestSweepAlone = 0
				}
				before := testkit.RSS(t)
				h := newTestHeap(t, Options{})
				kept := thinOut(h)
				// Each survivor pins two OS pages at most, and its state a third.
				most := int64(len(kept)*vmem.PageSize()*2) + 2<<20
				release(t, h, func() bool { return h.Stats().Committed < most && testkit.RSS(t)-before < most+12<<20 })
				for _, b := range kept {
					if !testkit.IsFilled(b, 9) {
						t.Fatal("a live block lost its bytes")
					}
				}
				checkMetadata(t, h, len(kept))
			})
		})
	}
}

// thinOut fills 64 MiB from several goroutines and frees all but a few blocks,
// which leaves most spans in use.
func thinOut(h *Heap) (kept [][]byte) {
	var mu sync.Mutex
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 4))
			blocks := make([][]byte, 8192)
			for i := range blocks {
				blocks[i] = h.AllocUninit(1 + random.IntN(4096))
				testkit.Fill(blocks[i], 9)
			}
			random.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
			for _, b := range blocks[400:] {
				h.Free(b)
			}
			mu.Lock()
			defer mu.Unlock()
			kept = append(kept, blocks[:400]...)
		})
	}
	group.Wait()
	return kept
}

// A producer that moves to another processor finds the blocks that it left.
func TestShardsLendTheirSurplus(t *testing.T) {
	h := newTestHeap(t, Options{})
	class := classOf(1024)
	var blocks []smallBlock
	xunsafe.HideSync()
	for range 64 * classes[class].blocks {
		var one [1]smallBlock
		_, _ = h.takeBlocks(h.shardFor(0, class), class, one[:])
		blocks = append(blocks, one[0])
	}
	for i := 0; i < len(blocks); i += 2 {
		h.putBlocks(blocks[i : i+1])
	}
	before := h.account.Committed()
	for range len(blocks) / 4 {
		_, _ = h.takeBlocks(h.shardFor(1, class), class, make([]smallBlock, 1))
	}
	grown := h.account.Committed() - before
	xunsafe.ShowSync()
	if grown > 0 {
		t.Errorf("%d more bytes were committed while another shard had plenty", grown)
	}
}

func TestLeftoversOfAReusedRunGoBack(t *testing.T) {
	for _, n := range []int{100, maxSmall + 1} {
		h := newTestHeap(t, Options{})
		h.Free(h.Alloc(pageSize))
		h.Alloc(n)
		tickNow(h)
		tickNow(h)
		fresh := newTestHeap(t, Options{})
		fresh.Alloc(n)
		if got, want := h.Stats().Committed, fresh.Stats().Committed; got != want {
			t.Errorf("%d bytes on used pages keep %d committed, and on fresh ones %d", n, got, want)
		}
	}
}
