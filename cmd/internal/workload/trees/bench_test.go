package trees

import (
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
)

func BenchmarkVariants(b *testing.B) {
	w := withDepths(14, 14)
	for _, v := range w.Variants {
		b.Run(v.Name, func(b *testing.B) {
			for b.Loop() {
				if _, err := w.Measure(v, workload.Config{}, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
