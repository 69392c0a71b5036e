package guard

import (
	"bytes"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// Linux refuses to take back pages that the user has locked, as for a secret.
func TestLockedBlockComesBackZero(t *testing.T) {
	alloc := func() *Block { return Alloc(&registry.Owner{}, registry.Here(), 100, 1, 1<<20) }
	first := alloc()
	testkit.Fill(xunsafe.BytesAt(first.Addr, first.Size), 7)
	if err := unix.Mlock(first.Pages()); err != nil {
		t.Skip(err)
	}
	first.Free(registry.Here())
	ring.cursor = first.first
	second := alloc()
	defer second.Free(registry.Here())
	if second.Addr != first.Addr || !testkit.IsFilled(second.Pages(), 0) {
		t.Errorf("the block at %#x, after one at %#x, is not zero", second.Addr, first.Addr)
	}
}

// A process that runs out of mappings dies in the Go runtime.
func TestFreedBlocksCostNoMappings(t *testing.T) {
	mappings := func() int {
		maps, err := os.ReadFile("/proc/self/maps")
		if err != nil {
			t.Skip(err)
		}
		return bytes.Count(maps, []byte("\n"))
	}
	before, site := mappings(), registry.Here()
	var live [16]*Block
	for i := range 3000 {
		slot := &live[i%len(live)]
		if *slot != nil {
			(*slot).Free(site)
		}
		*slot = Alloc(&registry.Owner{}, site, 1+i*7%10_000, 1, 1<<30)
		(*slot).Pages()[0] = 1
	}
	for _, b := range live {
		b.Free(site)
	}
	if added := mappings() - before; added > 100 {
		t.Errorf("3000 freed blocks left %d mappings", added)
	}
}

func TestLiftedFencesKeepNoMemory(t *testing.T) {
	b := Fenceable(100)
	Fence(b, "headline", registry.Here())
	LiftFences()
	b[0] = 1
	if _, isFenced := ExplainFence(xunsafe.Address(b)); isFenced || fencedBytes != 0 {
		t.Errorf("%d bytes are still fenced", fencedBytes)
	}
}
