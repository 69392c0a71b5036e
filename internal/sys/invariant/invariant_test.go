//go:build invariants && !purego && !asan

package invariant_test

import (
	"strings"
	"testing"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func TestRules(t *testing.T) {
	var (
		supply, otherSupply invariant.Mutex[invariant.Supply]
		one, otherOfMany    invariant.Mutex[invariant.MapShard]
		shard               invariant.Mutex[invariant.HeapShard]
		heap                invariant.Mutex[invariant.Heap]
		leaf, otherLeaf     invariant.Mutex[invariant.Leaf]
	)
	for name, c := range map[string]struct {
		do   func()
		want string // in the report; empty if the steps are allowed
	}{
		"in order":           {func() { one.Lock(); otherOfMany.Lock(); supply.Lock(); shard.Lock(); heap.Lock() }, ""},
		"try against order":  {func() { heap.Lock(); shard.TryLock() }, ""},
		"afresh in a callee": {func() { supply.Lock(); invariant.CallOut(); otherSupply.Lock() }, ""},
		"against the order":  {func() { heap.Lock(); shard.Lock() }, "HeapShard while holding Heap"},
		"two of one rank":    {func() { supply.Lock(); invariant.EndCallOut(invariant.CallOut()); otherSupply.Lock() }, "Supply while holding Supply"},
		"two leaves":         {func() { heap.Lock(); leaf.Lock(); otherLeaf.Lock() }, "Leaf while holding Leaf"},
		"own lock again":     {func() { supply.Lock(); invariant.CallOut(); supply.Lock() }, "Supply while holding Supply"},
		"call out too deep":  {func() { heap.Lock(); invariant.CallOut() }, "calls another owner while holding"},
		"lock while pinned":  {func() { xunsafe.Pin(); heap.Lock() }, "while pinned"},
		"map while pinned":   {func() { xunsafe.Pin(); _, _ = vmem.Reserve(1, 0) }, "while pinned"},
		"quiesce pinned":     {func() { xunsafe.Pin(); xunsafe.Quiesce() }, "while pinned"},
		"pin twice":          {func() { xunsafe.Pin(); xunsafe.Pin() }, "while pinned"},
		"panic while pinned": {func() { defer func() { _ = recover() }(); xunsafe.Pin(); panic("x") }, "panic holding locks"},
		"negative counter":   {func() { invariant.NotNegative(-1, "bytes") }, "takes bytes to -1"},
	} {
		t.Run(name, func(t *testing.T) {
			if testkit.IsChild(t) {
				c.do()
			} else if out, err := testkit.RunChild(t); (err != nil) != (c.want != "") || !strings.Contains(out, c.want) {
				t.Errorf("want %q, got error %v and:\n%s", c.want, err, out)
			}
		})
	}
}
