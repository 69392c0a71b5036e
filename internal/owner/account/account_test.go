package account_test

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
)

func TestBackedMemoryIsChargedOnce(t *testing.T) {
	const chunk = 1 << 20
	for _, c := range []struct {
		name          string
		owner, backer int // indexes of budgets; 0 is none
	}{{"same", 1, 1}, {"owner below", 2, 1}, {"backing below", 1, 2}, {"siblings", 2, 3}, {"owner alone", 2, 0}, {"backing alone", 0, 2}} {
		root := memyard.NewBudget(4 * chunk)
		budgets := []*memyard.Budget{nil, root, root.Child(3 * chunk), root.Child(3 * chunk)}
		backing := malloc.NewHeap(malloc.Options{Budget: budgets[c.backer]})
		holder := new([4]*int)
		a := account.Open(holder, account.Options[[4]*int]{Budget: budgets[c.owner], Backing: backing, Sampler: sampler.New(memyard.Debug{})})
		b, err := a.Alloc(chunk, account.Zeroed)
		if err != nil {
			t.Fatal(err)
		}
		for _, i := range []int{1, c.owner, c.backer} {
			if i != 0 && budgets[i].Used()/chunk != 1 {
				t.Errorf("%s: budget %d has %d in use", c.name, i, budgets[i].Used())
			}
		}
		if _, err := a.Alloc(3*chunk+1, 0); !errors.Is(err, memyard.ErrOutOfMemory) || a.Committed() != chunk {
			t.Errorf("%s: past the budget, got %v with %d committed", c.name, err, a.Committed())
		}
		a.Free(b)
		a.Close()
		runtime.KeepAlive(holder)
		if _ = backing.Close(); root.Used() != 0 {
			t.Errorf("%s: %d bytes are still charged", c.name, root.Used())
		}
	}
}

func TestADroppedOwnerIsReportedByWhatItHeld(t *testing.T) {
	for want, hold := range map[string]func(*account.Account){
		"(4096 bytes committed)":      func(a *account.Account) { _ = a.Charge(account.Mapped, 4096) },
		"4096 bytes of address space": func(a *account.Account) { a.Reserved.Add(4096) },
		"":                            func(a *account.Account) { _ = a.Charge(account.GoHeap, 4096) },
	} {
		reports := make(chan error, 1)
		a := account.Open(new([4]*int), account.Options[[4]*int]{
			Name: t.Name(), Sampler: sampler.New(memyard.Debug{Report: func(err error) { reports <- err }}),
			Finish: hold,
		})
		testkit.Eventually(t, "the owner is reported or forgotten", func() bool {
			runtime.GC()
			_, isListed := registry.Snapshot()[t.Name()]
			return len(reports) > 0 || !isListed
		})
		got := ""
		if len(reports) > 0 {
			got = (<-reports).Error()
		}
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
		a.Close()
	}
}
