package vmem_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"testing"

	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func committed(t *testing.T, size, align int) []byte {
	t.Helper()
	b, err := vmem.Reserve(size, align)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { vmem.Release(b) })
	if err := vmem.Commit(b); err != nil {
		t.Fatal(err)
	}
	return b
}

func TestReserveAligns(t *testing.T) {
	for _, align := range []int{0, 16, 1 << 16, 1 << 22} {
		before := vmem.Reserved()
		b := committed(t, 3*vmem.PageSize()+1, align)
		if len(b) != 4*vmem.PageSize() || vmem.Reserved()-before != int64(len(b)) ||
			xunsafe.Padding(b, max(align, vmem.PageSize())) != 0 || !testkit.IsFilled(b, 0) {
			t.Errorf("alignment %d gives %d bytes at %p", align, len(b), b)
		}
	}
}

func TestGivingBackZeroesExactlyTheRange(t *testing.T) {
	page := vmem.PageSize()
	for name, c := range map[string]struct {
		start, end int
		zero       func([]byte)
	}{
		"Decommit":   {page, 60 * page, func(b []byte) { vmem.Decommit(b); _ = vmem.Commit(b) }},
		"Discard":    {page, 60 * page, vmem.Discard},
		"Zero":       {page + 1, 1100*page - 1, vmem.Zero},
		"short Zero": {3, 9, vmem.Zero},
	} {
		b := committed(t, 1101*page, 0)
		testkit.Fill(b, 1)
		vmem.Discard(b[10*page : 20*page]) // a hole that is not resident
		c.zero(b[c.start:c.end])
		if !testkit.IsFilled(b[c.start:c.end], 0) || b[c.start-1] != 1 || b[c.end] != 1 {
			t.Errorf("%s cleared the wrong bytes", name)
		}
	}
}

func TestDecommitLowersRSS(t *testing.T) {
	b := committed(t, 32<<20, 0)
	testkit.Fill(b, 1)
	full := testkit.RSS(t)
	if vmem.Decommit(b); full-testkit.RSS(t) < 24<<20 {
		t.Errorf("RSS went from %d to %d", full, testkit.RSS(t))
	}
}

func TestProtect(t *testing.T) {
	b := committed(t, 1, 0)
	b[0] = 1
	if err := vmem.Protect(b); errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	faulted := func() (faulted bool) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer func() { faulted = recover() != nil }()
		b[1] = 1
		return false
	}
	if !faulted() {
		t.Error("a protected page was written to")
	}
	if err := vmem.Unprotect(b); err != nil || faulted() || b[0] != 0 {
		t.Errorf("Unprotect gave %v, or left the page protected or dirty", err)
	}
}

func TestImpossibleSizesAreErrors(t *testing.T) {
	for _, n := range []int{math.MaxInt, math.MaxInt - 1<<20, min(math.MaxInt, 1<<49)} {
		if _, err := vmem.Reserve(n, 1<<22); err == nil {
			t.Errorf("reserved %d bytes", n)
		}
		if _, err := vmem.MakeBytes(n, 1<<22); err == nil {
			t.Errorf("made %d bytes", n)
		}
	}
}

func TestZeroClearsAnyPatternOfPages(t *testing.T) {
	random, page := rand.New(rand.NewPCG(1, 2)), vmem.PageSize()
	b := committed(t, 8<<20, 0)
	for round := range 12 {
		for at := 0; at < len(b); at += page << random.IntN(1+round) {
			b[at+random.IntN(page)] = 1
		}
		vmem.ZeroInPages(b, []int{page, vmem.HugePageSize}[round%2])
		if !testkit.IsFilled(b, 0) {
			t.Fatalf("round %d left a byte", round)
		}
	}
}

func TestGrowKeepsTheBytesAndTheAlignment(t *testing.T) {
	if !vmem.CanGrow() {
		t.Skip("mappings cannot grow here")
	}
	const align = 1 << 20
	before := vmem.Reserved()
	b, err := vmem.Reserve(align, align)
	for size := 2 * align; err == nil && size <= 16*align; size += 2 * align {
		testkit.Fill(b, 7)
		had := len(b)
		if b, err = vmem.Grow(b, size, align); err == nil &&
			(len(b) != size || xunsafe.Padding(b, align) != 0 || !testkit.IsFilled(b[:had], 7) || !testkit.IsFilled(b[had:], 0)) {
			t.Fatalf("growing from %d to %d bytes gave %d at %p, or the wrong contents", had, size, len(b), b)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := vmem.Grow(b, math.MaxInt-align+1, align); !errors.Is(err, vmem.ErrTooLarge) || b[0] != 7 {
		t.Errorf("an impossible size gave %v", err)
	}
	if vmem.Release(b); vmem.Reserved() != before {
		t.Errorf("%d bytes are still reserved", vmem.Reserved()-before)
	}
}

func TestDeferredMappingsShareAStopAndAreBounded(t *testing.T) {
	const size, count = 8 << 20, 40 // beyond the bound on any platform
	before := xunsafe.Quiesces()
	for range count {
		b, err := vmem.Reserve(size, 0)
		if err != nil {
			t.Fatal(err)
		}
		vmem.ReleaseAfterPins(b)
	}
	unasked := xunsafe.Quiesces() - before
	if unasked == 0 || unasked > count/8 {
		t.Errorf("%d mappings stopped the world %d times", count, unasked)
	}
	if !vmem.ReleaseDeferred() || vmem.ReleaseDeferred() || xunsafe.Quiesces()-before != unasked+1 {
		t.Errorf("the rest took %d stops, or were not released just once", xunsafe.Quiesces()-before-unasked)
	}
}
