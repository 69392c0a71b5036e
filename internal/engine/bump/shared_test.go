package bump_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// capped is Go memory with a limit. The arena calls it under its lock.
type capped struct{ live, limit int }

func (c *capped) Bytes(n int, _ account.Need) ([]byte, error) {
	if n > c.limit-c.live {
		return nil, memyard.ErrOutOfMemory
	}
	c.live += n
	return make([]byte, n), nil
}

func (c *capped) ChargeGo(int, account.Need) error { return errors.ErrUnsupported }

func (c *capped) MightFit(n, spare int) bool { return n-spare <= c.limit-c.live }

func (c *capped) Release(_ unsafe.Pointer, n int) { c.live -= n }

func newArena(first, limit int) (*bump.Shared, *capped) {
	from := &capped{limit: limit}
	return bump.NewShared(bump.Policy{FirstChunk: first, MaxChunk: 8192, MaxRetained: math.MaxInt}, from), from
}

func alloc(t *testing.T, a *bump.Shared, n int) []byte {
	t.Helper()
	b, err := a.Alloc(n)
	if err != nil || len(b) != n || cap(b) != n {
		t.Fatalf("Alloc(%d) gave len %d, cap %d, error %v", n, len(b), cap(b), err)
	}
	return b
}

func wantChunks(t *testing.T, a *bump.Shared, from *capped, want ...int) {
	t.Helper()
	if got := a.ChunkSizes(); !slices.Equal(got, want) || a.Held() != int64(from.live) {
		t.Fatalf("chunks %v, want %v; Held %d, taken %d", got, want, a.Held(), from.live)
	}
}

func TestBytesArePackedAndChunksDouble(t *testing.T) {
	a, from := newArena(512, 1<<20)
	if err := errors.Join(a.Start(), a.Start()); err != nil {
		t.Fatal(err)
	}
	wantChunks(t, a, from, 512)
	for range 3 {
		if x, y := alloc(t, a, 1), alloc(t, a, 499); xunsafe.Address(y) != xunsafe.Address(x)+1 {
			t.Fatal("allocations are not adjacent")
		}
		if alloc(t, a, 100); a.Used() != 612 {
			t.Fatalf("Used is %d, want 612", a.Used())
		}
		for _, n := range []int{3000, 20000, 1} {
			alloc(t, a, n)
		}
		wantChunks(t, a, from, 512, 1024, 4096, 20000, 8192)
		if a.Reset(); a.Used() != 0 {
			t.Fatalf("Used is %d after Reset", a.Used())
		}
	}
}

func TestTrimToKeepsWhatStaysBelowTheLimit(t *testing.T) {
	a, from := newArena(512, 1<<20)
	kept := alloc(t, a, 512)
	testkit.Fill(kept, 1)
	alloc(t, a, 1024)
	alloc(t, a, 2048)
	a.TrimTo(1537)
	wantChunks(t, a, from, 512, 1024)
	a.TrimTo(1536)
	wantChunks(t, a, from, 512)
	if testkit.Fill(alloc(t, a, 8), 2); !testkit.IsFilled(kept, 1) || a.Used() != 520 {
		t.Fatalf("a kept chunk was reused before Reset; Used is %d", a.Used())
	}
	a.TrimTo(0)
	a.Reset()
	wantChunks(t, a, from)
	alloc(t, a, 1)
	wantChunks(t, a, from, 512)
}

func TestARefusalLosesNothing(t *testing.T) {
	a, from := newArena(512, 700)
	alloc(t, a, 100)
	for _, n := range []int{500, math.MaxInt, math.MaxInt, 500} {
		if _, err := a.Alloc(n); !errors.Is(err, memyard.ErrOutOfMemory) {
			t.Fatalf("Alloc(%d): %v", n, err)
		}
	}
	alloc(t, a, 412)
	alloc(t, a, 100)
	wantChunks(t, a, from, 512, 128)
	a.Reset()
	alloc(t, a, 512)
	alloc(t, a, 188)
	wantChunks(t, a, from, 512, 188)
}

func TestGoroutinesNeverShareBytes(t *testing.T) {
	// The small limit has claims fail and be undone while others succeed.
	for _, limit := range []int{1 << 30, 40_000} {
		a, _ := newArena(64, limit)
		for round := range uint64(40) {
			var blocks [8][][]byte
			var wg sync.WaitGroup
			for g := range blocks {
				wg.Go(func() {
					random := rand.New(rand.NewPCG(round, uint64(g)))
					for range 500 {
						b, err := a.AllocZeroed(1 + random.IntN(1<<random.IntN(12)))
						if !testkit.IsFilled(b, 0) || err != nil && limit == 1<<30 {
							t.Errorf("dirty bytes or error %v", err)
						}
						testkit.Fill(b, byte(g+1))
						blocks[g] = append(blocks[g], b)
					}
				})
			}
			wg.Wait()
			for g := range blocks {
				if slices.ContainsFunc(blocks[g], func(b []byte) bool { return !testkit.IsFilled(b, byte(g+1)) }) {
					t.Fatalf("round %d: blocks overlap", round)
				}
			}
			a.Reset()
		}
	}
}

func TestAllocatingDoesNotHideRaces(t *testing.T) {
	if !xunsafe.RaceEnabled {
		t.Skip("needs the race detector")
	}
	if !testkit.IsChild(t) {
		if out, _ := testkit.RunChild(t); !strings.Contains(out, "DATA RACE") {
			t.Fatalf("no race was reported:\n%s", out)
		}
		return
	}
	a, _ := newArena(512, 512)
	shared := alloc(t, a, 8)
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			_, _ = a.Alloc(8)
			shared[0]++
			_, _ = a.Alloc(8)
		})
	}
	wg.Wait()
}
