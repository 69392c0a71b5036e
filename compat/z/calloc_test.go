package z_test

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/compat/z"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// TestMain holds every test and example to freeing what it allocates.
func TestMain(m *testing.M) {
	if m.Run() != 0 || z.NumAllocBytes() != 0 {
		fmt.Println(z.Leaks())
		os.Exit(1)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCallocMatchesAModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var blocks [200][]byte
	var live int64
	for range 5000 {
		i := random.IntN(len(blocks))
		equal(t, "an old block's stamp", testkit.IsFilled(blocks[i], 0xFF), true)
		live -= int64(len(blocks[i]))
		z.Free(blocks[i][:random.IntN(len(blocks[i])+1)])

		n := random.IntN(1 << random.IntN(18))
		b := z.Calloc(n, fmt.Sprint("tag ", i%7))
		if b == nil || len(b) != n || cap(b) != n || !testkit.IsFilled(b, 0) || n > 0 && xunsafe.Padding(b, 8) != 0 {
			t.Fatalf("Calloc(%d) gave length %d and capacity %d at %p, or dirty bytes", n, len(b), cap(b), b)
		}
		testkit.Fill(b, 0xFF)
		blocks[i], live = b, live+int64(n)
		equal(t, "NumAllocBytes", z.NumAllocBytes(), live)
	}
	for _, b := range blocks {
		z.Free(b)
	}
	equal(t, "Leaks", z.Leaks(), "NO leaks found.")
}

//memvet:ignore the second Free is under test
func TestFreeIgnoresAllButTheStartOfALiveBlock(t *testing.T) {
	for _, n := range []int{100, 100 << 10, 40 << 20} {
		b, freed := z.CallocNoRef(n, "t"), z.Calloc(n, "t")
		z.Free(freed)
		for _, bad := range [][]byte{nil, {}, make([]byte, 100), b[1:], b[16:], b[:0:0], b[n:], freed} {
			z.Free(bad)
			equal(t, "NumAllocBytes", z.NumAllocBytes(), int64(n))
		}
		z.Free(b[:0])
	}
}

// Huge blocks go back to the OS, so one tag gets the addresses that another had.
func TestAddressesPassFromTagToTag(t *testing.T) {
	if xunsafe.RaceEnabled {
		t.Skip("too large for Go memory")
	}
	for i := range 10 {
		z.Free(z.Calloc(300<<20, fmt.Sprint("huge ", i%2)))
		equal(t, "NumAllocBytes", z.NumAllocBytes(), 0)
	}
}

func TestBlocksMoveBetweenGoroutines(t *testing.T) {
	blocks := make(chan []byte, 64)
	var producers, consumers sync.WaitGroup
	for i := range 4 {
		producers.Go(func() {
			for n := range 3000 {
				blocks <- z.Calloc(n, fmt.Sprint("producer ", i, n%8))
			}
		})
		consumers.Go(func() {
			for b := range blocks {
				if z.Free(b); len(b)%500 == 0 {
					_ = z.Leaks()
				}
			}
		})
	}
	producers.Wait()
	close(blocks)
	consumers.Wait()
	equal(t, "Leaks", z.Leaks(), "NO leaks found.")
}

func TestCallocDoesNotHideARace(t *testing.T) {
	if !xunsafe.RaceEnabled || recordsSites || z.HeapKind != "malloc" {
		t.Skip("needs the race detector, and a build without locked lists of blocks")
	}
	if !testkit.IsChild(t) {
		if out, _ := testkit.RunChild(t); !strings.Contains(out, "DATA RACE") {
			t.Errorf("no race was reported:\n%s", out)
		}
		return
	}
	// Reusing freed memory would rightly order the goroutines, so each has its own tag.
	defer z.Free(z.Calloc(8, "main"))
	shared, done := 0, make(chan struct{})
	block := z.Calloc(8, "t")
	go func() {
		defer close(done)
		shared++
		z.Free(block)
	}()
	testkit.Eventually(t, "the other goroutine has freed", func() bool { return z.NumAllocBytes() == 8 })
	z.Free(z.Calloc(8, "main"))
	shared++
	<-done
}

// Nothing that the detector can see orders a tag's first user before the others.
func TestATagFromAnotherGoroutineIsNoRace(t *testing.T) {
	if !xunsafe.RaceEnabled {
		t.Skip("needs the race detector")
	}
	if !testkit.IsChild(t) {
		passesWith(t, "guard=0", "guard=1")
		return
	}
	var made atomic.Bool
	first := make(chan []byte, 1)
	go func() {
		b := z.Calloc(8, "a tag that is longer than its fingerprint")
		xunsafe.HideSync()
		made.Store(true)
		xunsafe.ShowSync()
		first <- b
	}()
	testkit.Eventually(t, "the tag is made", func() bool {
		xunsafe.HideSync()
		defer xunsafe.ShowSync()
		return made.Load()
	})
	_ = z.Leaks()
	z.Free(make([]byte, 8))
	for _, n := range []int{8, 100 << 10, 5 << 20} {
		z.Free(z.Calloc(n, "a tag that is longer than its fingerprint"))
	}
	z.Free(<-first)
}

// passesWith runs the calling test in a fresh process for each value of MEMYARD.
func passesWith(t *testing.T, settings ...string) {
	for _, setting := range settings {
		if out, err := testkit.RunChild(t, "MEMYARD="+setting); err != nil {
			t.Errorf("with %s: %v\n%s", setting, err, out)
		}
	}
}

// Guarded blocks of all tags lie side by side, outside any heap's segments.
func TestGuardedBlocksFindTheirTags(t *testing.T) {
	if !testkit.IsChild(t) {
		passesWith(t, "guard=1", "guard=50")
		return
	}
	var blocks [600][]byte
	for i := range blocks {
		blocks[i] = z.Calloc(100, fmt.Sprint("tag ", i%3))
	}
	for i, b := range blocks {
		z.Free(b[16:])
		equal(t, "NumAllocBytes", z.NumAllocBytes(), int64(100*(len(blocks)-i)))
		z.Free(b[:0])
		z.Free(b) //memvet:ignore z ignores a second free
	}
	equal(t, "Leaks", z.Leaks(), "NO leaks found.")
}

func TestLeaksAndStats(t *testing.T) {
	defer z.Free(z.Calloc(1<<20, "tables"))
	defer z.Free(z.Calloc(500, "keys"))
	defer z.Free(z.Calloc(12, "keys"))
	leaks := z.Leaks()
	for _, want := range []string{"Allocations:\n", "\n1.0 MiB under tag \"tables\"\n", "\n512 B under tag \"keys\"\n"} {
		if !strings.Contains(leaks, want) {
			t.Errorf("no %q in %q", want, leaks)
		}
	}
	var stats z.MemStats
	z.ReadMemStats(nil)
	if z.ReadMemStats(&stats); stats.Allocated != 1<<20+512 || stats.Active < stats.Allocated || stats.Resident < stats.Active {
		t.Errorf("stats are %+v", stats)
	}
}

func TestTagsThatLookAlikeAreCountedApart(t *testing.T) {
	testkit.Isolate(t, func() {
		tags := []string{"", "\x00", "a", "\x00a", "aaaaaaaa", "aaaaaaaaa", "12345678x12345678", "12345678y12345678"}
		for _, tag := range append(tags, tags...) {
			defer z.Free(z.Calloc(1, tag))
		}
		equal(t, "the tags with two bytes", strings.Count(z.Leaks(), "\n2 B under tag"), len(tags))
	})
}

func TestEndlessTagsShareALine(t *testing.T) {
	testkit.Isolate(t, func() {
		for i := range 3000 {
			defer z.Free(z.Calloc(1, fmt.Sprint(i)))
		}
		equal(t, "NumAllocBytes", z.NumAllocBytes(), 3000)
		equal(t, "the lines of tags", strings.Count(z.Leaks(), "under tag"), map[int]int{32: 64, 64: 1024}[bits.UintSize])
	})
}

func TestCallocRefusesAbsurdSizes(t *testing.T) {
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { z.Calloc(-1, "t") })
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { z.Calloc(math.MaxInt, "t") })
}

func TestSetBudget(t *testing.T) {
	testkit.Isolate(t, func() {
		succeed(t, z.SetBudget(memyard.NewBudget(8<<20)))
		b := z.NewBuffer(0, "t")
		equal(t, "a late SetBudget failing", z.SetBudget(nil) != nil, true)
		defer release(t, b)
		b.WriteSlice([]byte("kept"))
		testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { b.Allocate(9 << 20) })
		b.WriteSlice([]byte("more"))
		wantRecords(t, b, "kept", "more")
	})
}

func TestLargeRequestsAreOffHeapAndLazy(t *testing.T) {
	testkit.Isolate(t, func() {
		before := testkit.RSS(t)
		a, b := z.NewAllocator(256<<20, "t"), z.NewBuffer(32<<20, "t")
		defer a.Release()
		defer release(t, b)
		a.AllocateAligned(100)[0] = 1
		b.WriteSlice([]byte("x"))
		var goHeap runtime.MemStats
		runtime.ReadMemStats(&goHeap)
		if grown := testkit.RSS(t) - before; grown > 16<<20 || goHeap.HeapAlloc > 16<<20 {
			t.Errorf("RSS grew by %d and the Go heap is %d", grown, goHeap.HeapAlloc)
		}
	})
}

func TestCallocMakesNoGarbage(t *testing.T) {
	if !vmem.IsMapped || recordsSites || (registry.Settings{}).WithDefaults().TracksAll() {
		t.Skip("this build or mode keeps its metadata in Go memory")
	}
	equal(t, "allocations", testing.AllocsPerRun(1000, func() { z.Free(z.Calloc(4096, "block")) }), 0)
}

func TestZeroOut(t *testing.T) {
	for _, c := range []struct {
		start, end int
		want       string
	}{{1, 2, "a\x00c"}, {1, 9, "a\x00\x00"}, {-1, 2, "abc"}, {3, 9, "abc"}, {7, 9, "abc"}, {2, 1, "abc"}, {0, -1, "abc"}} {
		b := []byte("abc")
		z.ZeroOut(b, c.start, c.end)
		equal(t, fmt.Sprint("the result for ", c.start, c.end), string(b), c.want)
		z.Memclr(b)
		equal(t, "the result of Memclr", string(b), "\x00\x00\x00")
	}
}

func TestConstants(t *testing.T) {
	want := map[int][2]int64{32: {1<<31 - 1, 1 << 30}, 64: {1<<50 - 1, 256 << 30}}[bits.UintSize]
	equal(t, "the limits", [2]int64{z.MaxArrayLen, z.MaxBufferSize}, want)
	equal(t, "the names", fmt.Sprint(z.UseCalloc, z.UseMmap, z.UseInvalid, z.BufferType(9)), "UseCalloc UseMmap UseInvalid UseInvalid")
}
