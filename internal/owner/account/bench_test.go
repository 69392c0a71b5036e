package account_test

import (
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
)

func BenchmarkChargeAndRefund(b *testing.B) {
	m := newModel(b, memyard.NewBudget(mib).Child(mib), false)
	for b.Loop() {
		if m.Charge(account.Mapped, 4096) == nil {
			m.Refund(account.Mapped, 4096)
		}
	}
}

func BenchmarkRefusalAmong500Owners(b *testing.B) {
	budget := memyard.NewBudget(500 * mib)
	for range 500 {
		newModel(b, budget, false).mustTake(b, mib)
	}
	for b.Loop() {
		if budget.TryReserve(1) == nil {
			b.Fatal("the budget is not spent")
		}
	}
}
