package pages

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

// pageSize is a whole granule with any size of OS page up to it.
const pageSize = 64 << 10

func open(t testing.TB, budget *memyard.Budget, o Options) *Pool {
	p := new(Pool)
	account.Open(p, account.Options[Pool]{
		Kind: "test", Sampler: sampler.New(memyard.Debug{}), Budget: budget,
		Trim: func(p *Pool) { p.Trim() }, Idle: (*Pool).MostIdle, NotesIdle: true, Finish: func(a *account.Account) { p.Init(a, o) },
	})
	t.Cleanup(func() {
		p.Unmap(p.Detach())
		p.Account().Close()
	})
	return p
}

// takeAll fills each page with its number, until the pool fails with want.
func takeAll(t *testing.T, p *Pool, want error) (pages []Ref) {
	for {
		p.GrowAhead()
		page, err := p.Take()
		if errors.Is(err, want) {
			return pages
		} else if err != nil {
			t.Fatal(err)
		}
		testkit.Fill(p.Bytes(page, p.options.PageSize), byte(len(pages)))
		pages = append(pages, page)
	}
}

func TestTrimKeepsTakenPages(t *testing.T) {
	for _, size := range []int{1 << 10, 8 << 10, 15 << 10, 57 << 10, 700 << 10} {
		p := open(t, nil, Options{PageSize: size, Limit: 7 << 20})
		pages := takeAll(t, p, ErrFull)
		isKept := func(i int) bool { return i%23 == 0 || i%37 == 5 }
		for i, page := range pages {
			if !isKept(i) {
				p.Give(page)
			}
		}
		p.Trim()
		again := len(takeAll(t, p, ErrFull))
		for i, page := range pages {
			if isKept(i) {
				if again++; !testkit.IsFilled(p.Bytes(page, size), byte(i)) {
					t.Fatalf("page %d of %d bytes lost its contents", i, size)
				}
			}
		}
		if again != len(pages) {
			t.Errorf("%d pages of %d bytes became %d", len(pages), size, again)
		}
	}
}

func TestLargePoolUsesAllOfItsLimit(t *testing.T) {
	const limit = hugepage.LargeOwner + 2*mappingSize + 3*pageSize
	for want, p := range map[error]*Pool{
		ErrFull:                open(t, nil, Options{PageSize: pageSize, Limit: limit}),
		memyard.ErrOutOfMemory: open(t, memyard.NewBudget(limit), Options{PageSize: pageSize, Limit: 2 * limit}),
	} {
		if pages := takeAll(t, p, want); len(pages) != limit/pageSize || p.Stats().Committed != limit {
			t.Errorf("%v after %d pages, with %+v", want, len(pages), p.Stats())
		}
	}
}

func TestHugePagesInTheBackgroundAreCountedAndGoBack(t *testing.T) {
	if !vmem.HasHugePages() {
		t.Skip("no huge pages")
	}
	const size = 15 << 10 // its granules leave a tail in each mapping
	budget := memyard.NewBudget(2 * hugepage.LargeOwner)
	p, reserved := open(t, budget, Options{PageSize: size}), vmem.Reserved()
	for _, giveBack := range []func(*List){func(l *List) { p.Release(l) }, func(*List) { p.Unmap(p.Detach()) }} {
		var taken List
		for fetches := 0; fetches < 3; { // the last may well be under way when the pages go back
			p.awaitFetch()
			before := p.Committed()
			page, err := p.Take()
			if err != nil {
				t.Fatal(err)
			}
			if p.Append(&taken, page); p.Committed() >= before+mappingSize {
				fetches++
			}
		}
		if giveBack(&taken); budget.Used() != 0 || p.Committed() != 0 || p.MostIdle() != 0 || vmem.Reserved() != reserved {
			t.Fatalf("%d bytes stay charged, with %+v", budget.Used(), p.Stats())
		}
	}
}

func TestAHugePageCountsAsIdleForJustAsLongAsItIsCharged(t *testing.T) {
	if !vmem.HasHugePages() {
		t.Skip("no huge pages")
	}
	for _, isRefused := range []bool{false, true} {
		budget, charges := memyard.NewBudget(2*hugepage.LargeOwner), 0
		p := open(t, budget, Options{PageSize: pageSize})
		restore := vmem.FailWhen(func() bool {
			if budget.Used()-p.Committed() < mappingSize {
				return false
			}
			if charges++; p.MostIdle() < mappingSize {
				t.Error("a huge page is charged, and a spent budget would not ask for it")
			}
			return isRefused
		})
		for charges == 0 {
			if _, err := p.Take(); err != nil {
				t.Error(err)
				break
			}
		}
		restore()
		if p.Trim(); p.MostIdle() != 0 {
			t.Errorf("%d bytes count as idle after Trim", p.MostIdle())
		}
	}
}

func TestTrimBreaksUpHugePagesForGood(t *testing.T) {
	if !vmem.HasHugePages() || testkit.IsEmulated() {
		t.Skip("no huge pages, or an emulator that ignores advice about them and has its own")
	}
	testkit.Isolate(t, func() {
		const limit, slack = 3 * hugepage.LargeOwner, 8 << 20
		before := testkit.RSS(t)
		p := open(t, nil, Options{PageSize: pageSize, Limit: limit})
		for i, page := range takeAll(t, p, ErrFull) {
			if i%4 != 0 {
				p.Give(page)
			}
		}
		p.Trim()
		if slices.ContainsFunc(p.mappings, func(m mapping) bool { return m.isWhole }) {
			t.Error("a huge page was not split")
		}
		if grown := testkit.RSS(t) - before; p.Stats().Committed != limit/4 || grown > limit/4+slack {
			t.Errorf("RSS grew by %d with %+v", grown, p.Stats())
		}
		if smaps, _ := os.ReadFile("/proc/self/smaps"); strings.Contains(string(smaps), " hg ") {
			t.Error("the kernel is still asked for huge pages, and would fill the gaps")
		}
		mappings := len(p.mappings)
		if again := len(takeAll(t, p, ErrFull)); again != limit/pageSize*3/4 || len(p.mappings) != mappings {
			t.Errorf("%d pages came back, and %d mappings became %d", again, mappings, len(p.mappings))
		}
	})
}

// The child is spent first, and then the parent, by a sibling's idle pages.
func TestTakeReclaimsFromEachSpentBudget(t *testing.T) {
	parent := memyard.NewBudget(6 * pageSize)
	child := parent.Child(4 * pageSize)
	for _, idle := range []*Pool{open(t, child, Options{PageSize: pageSize}), open(t, parent, Options{PageSize: 5 * pageSize})} {
		page, err := idle.Take()
		if err != nil {
			t.Fatal(err)
		}
		idle.Give(page)
	}
	if _, err := open(t, child, Options{PageSize: 4 * pageSize}).Take(); err != nil {
		t.Error(err)
	}
}

func TestAPoolThatIsBeingResetDoesNotGrowAhead(t *testing.T) {
	p := open(t, nil, Options{PageSize: pageSize})
	for p.Committed() <= hugepage.LargeOwner {
		if _, err := p.Take(); err != nil {
			t.Fatal(err)
		}
	}
	detached := p.Detach()
	p.GrowAhead()
	if p.Unmap(detached); p.Stats() != (memyard.Stats{}) {
		t.Errorf("%+v is left", p.Stats())
	}
}

func TestTrimLeavesWhatIsKeptForTheNextTrim(t *testing.T) {
	const limit, kept = 5 << 20, 3<<20 - 1
	p := open(t, nil, Options{PageSize: pageSize, Limit: limit})
	for _, page := range takeAll(t, p, ErrFull) {
		p.Give(page)
	}
	if p.Keep(limit+1) || !p.Keep(kept) {
		t.Fatal("Keep misjudges what is committed")
	}
	if p.Trim(); p.Committed() != kept+1 || p.Trimmable() != 0 {
		t.Errorf("%d bytes are committed and %d trimmable", p.Committed(), p.Trimmable())
	}
	p.Unkeep(kept)
	if p.Trim(); p.Committed() != 0 {
		t.Errorf("%d bytes stay committed", p.Committed())
	}
}
