package malloc_test

import (
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memtest"
)

func TestConformance(t *testing.T) {
	for name, o := range map[string]malloc.Options{"plain": {}, "huge pages": {HugePages: true}, "budget": {Budget: memyard.NewBudget(1 << 28)}} {
		t.Run(name, func(t *testing.T) {
			memtest.Conformance(t, func(t *testing.T) memyard.Allocator { return malloc.NewTestHeap(t, o) })
		})
	}
}

func TestLocalConformance(t *testing.T) {
	memtest.ConformanceSingleGoroutine(t, func(t *testing.T) memyard.Allocator {
		return malloc.NewTestHeap(t, malloc.Options{}).NewLocal()
	})
}
