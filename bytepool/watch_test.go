package bytepool_test

import (
	"math"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

func TestGuardsOneBlockInSoMany(t *testing.T) {
	if !vmem.IsMapped && !xunsafe.RaceEnabled {
		t.Skip("this OS has no guard pages")
	}
	const blocks = 6000
	for _, every := range []int{2, 3, 10} {
		p := bytepool.New(bytepool.Options{Debug: memyard.Debug{GuardEvery: every}})
		guarded := 0
		for range blocks {
			b := p.Alloc(16)
			if sampler.IsGuarded(xunsafe.Address(b)) {
				guarded++
			}
			p.Free(b)
		}
		_ = p.Close()
		want := float64(blocks / every)
		if math.Abs(float64(guarded)-want) > 6*math.Sqrt(want) {
			t.Errorf("one in %d: %d of %d blocks were guarded", every, guarded, blocks)
		}
	}
}
