package registry

import (
	"strconv"
	"testing"
)

func TestUniqueNamesTakeBoundedMemory(t *testing.T) {
	site := &Site{}
	use := func(name string) uint64 {
		o := &Owner{Name: name, Stats: func() Stats { return Stats{Allocs: 1} }}
		Register(o)
		defer Unregister(o, o.Stats())
		site.Count(o, 1, 1)
		return Snapshot()[name].Allocs
	}
	first := use("returning")
	for round := range uint64(4) {
		for i := range uint64(rememberedNames - 1) {
			use(strconv.FormatUint(round*rememberedNames+i, 10))
		}
		if got := use("returning"); got != first+round+1 {
			t.Errorf("in round %d the count is %d", round, got)
		}
	}
	var totals, blocks int64
	for total := site.totals.Load(); total != nil; total = total.next.Load() {
		totals, blocks = totals+1, blocks+total.blocks.Load()
	}
	if names := len(known.closed) + len(known.closedEarlier); names > 2*rememberedNames || totals > mostGroupsAtSite+1 || blocks != 4*rememberedNames+1 {
		t.Errorf("%d names are kept, and a site has %d blocks in %d totals", names, blocks, totals)
	}
}

func TestAGaugeWakesOnceForEachRequest(t *testing.T) {
	var g Gauge
	wake := make(chan struct{}, 2)
	g.WakeAbove(10, wake)
	for i, want := range []int{0, 0, 1, 1} {
		if g.Add(5); len(wake) != want {
			t.Errorf("after %d additions there are %d wake-ups", i+1, len(wake))
		}
	}
}
