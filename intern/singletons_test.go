package intern

import (
	"fmt"
	"testing"

	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

type (
	tier    struct{ Name string }
	account struct{ Tier *tier }

	generated struct{ Tier *tier }
	embedding struct {
		generated
		Own *tier
	}
)

func (g *generated) DeepCopyInto(out *generated) { out.Tier = new(*g.Tier) }

var (
	lateTier   *tier
	staticTier = &tier{"gold"}
	manyTiers  [300]*tier // runs of nil pointers are read in another way
)

func needVariables(t *testing.T) {
	t.Helper()
	if len(xunsafe.VariableSlots()) == 0 {
		t.Skip("this build cannot read package-level variables")
	}
	t.Cleanup(func() { lateTier, manyTiers = nil, [len(manyTiers)]*tier{} })
}

func TestASingletonIsOneExactlyWhileItsVariableIsSet(t *testing.T) {
	needVariables(t)
	table := NewTable(Options{})
	rounds := 4000 // so many that the set of targets is built again
	if testing.Short() {
		rounds = 400
	}
	for i := range rounds {
		variable := []**tier{&manyTiers[i/2%len(manyTiers)], &lateTier}[i%2]
		gold := &tier{"gold"}
		if *variable = gold; Value(table, account{gold}).Tier != gold || i%101 == 0 && Clone(account{gold}).Tier != gold {
			t.Fatalf("number %d was copied", i)
		}
		if *variable = nil; Value(table, account{gold}).Tier == gold {
			t.Fatalf("number %d is still taken for a singleton", i)
		}
	}
}

type quota struct {
	Name     string
	Daily    int
	Burst    [2]int
	Fallback tier
}

var goldQuota *quota

func TestAPointerIntoASingletonStaysInIt(t *testing.T) {
	needVariables(t)
	goldQuota = &quota{Name: "gold"}
	type holder struct {
		Whole    *quota
		Daily    *int
		Burst    []int
		Fallback *tier
	}
	table, g := NewTable(Options{}), goldQuota
	for range 2 {
		got := Value(table, holder{g, &g.Daily, g.Burst[1:], &g.Fallback})
		if got.Whole != g || got.Daily != &g.Daily || &got.Burst[0] != &g.Burst[1] || got.Fallback != &g.Fallback {
			t.Errorf("%+v has come apart from %p", got, g)
		}
	}
}

func TestASingletonIsKeptInWhateverHoldsIt(t *testing.T) {
	table := NewTable(Options{})
	for _, holder := range []any{account{staticTier}, [1]*tier{staticTier}, struct{ A [1]account }{[1]account{{staticTier}}}, [2]*tier{staticTier}} {
		if Value(table, holder) != holder || Clone(holder) != holder || Value(table, [1]any{holder})[0] != holder {
			t.Errorf("it was copied in a %T", holder)
		}
	}
	if Clone(staticTier) == staticTier || Clone[any](staticTier) == any(staticTier) {
		t.Error("the argument itself was kept")
	}
}

func TestWhatDeepCopyCopiesIsNoSingletonOnTheHeap(t *testing.T) {
	needVariables(t)
	table, named := NewTable(Options{}), &tier{"gold"}
	frozen.RegisterSingleton(fmt.Sprintf("tier %p", named), named)
	lateTier = &tier{"gold"}
	got := Value(table, embedding{generated{lateTier}, lateTier})
	alone := Value(table, generated{lateTier})
	checkAll(t, map[string]bool{
		"it is shared":           alone.Tier != lateTier && alone == Value(table, generated{&tier{"gold"}}),
		"a method of its field":  got.Own == lateTier,
		"one with a name":        Value(table, generated{named}).Tier == named,
		"one in a variable":      Value(table, generated{staticTier}).Tier == staticTier,
		"a clone of a result's":  Clone(alone).Tier != alone.Tier,
		"a clone of a singleton": Clone(got).Own == lateTier,
	})
}

func TestCloneCopiesAPartThatAVariablePointsTo(t *testing.T) {
	needVariables(t)
	table := NewTable(Options{})
	result := Value(table, []account{{&tier{"gold"}}, {&tier{"gold"}}})
	image, err := frozen.Copy(result, frozen.Options{})
	if err != nil {
		t.Fatal(err)
	}
	whole := Value(table, &tier{"silver"})
	for name, accounts := range map[string][]account{"a part": result, "a frozen part": image, "a whole result": {{whole}, {whole}}} {
		lateTier = accounts[0].Tier
		Value(table, accounts)
		for range 4 { // which empties it
			table.age()
		}
		if clone := Clone(accounts); clone[0].Tier == lateTier || clone[0].Tier == clone[1].Tier || *clone[1].Tier != *lateTier {
			t.Errorf("%s is still shared", name)
		}
	}
}
