package adaptbench

import (
	"context"
	"errors"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/adapt/arrowmem"
	"github.com/memyard/memyard/malloc"
)

// compute.Add allocates its result on a goroutine of its own, where a panic would end
// the process.
func TestArrowComputeSurvivesASpentBudget(t *testing.T) {
	const rows = 1 << 17 // 1 MiB
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	for i := range int64(rows) {
		builder.Append(i)
	}
	column := compute.NewDatum(builder.NewArray())

	for limit, want := range map[int64]error{512 << 10: memyard.ErrOutOfMemory, 8 << 20: nil} {
		heap := malloc.NewHeap(malloc.Options{Budget: memyard.NewBudget(limit)})
		defer heap.Close()

		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		ctx = compute.WithAllocator(ctx, arrowmem.New(heap).WithFallback(cancel))
		sum, err := compute.Add(ctx, compute.ArithmeticOptions{}, column, column)
		if !errors.Is(err, want) {
			t.Fatalf("with a budget of %d, got %v", limit, err)
		}
		if err == nil {
			checkDoubled(t, sum, rows)
		}
		if stats := heap.Stats(); stats.Live != 0 || err == nil && stats.Allocs == 0 {
			t.Errorf("with a budget of %d: %+v", limit, stats)
		}

		// Without the cancellation, the result is right whichever memory it is in.
		ctx = compute.WithAllocator(t.Context(), arrowmem.New(heap).WithFallback(nil))
		sum, err = compute.Add(ctx, compute.ArithmeticOptions{}, column, column)
		must(t, err)
		checkDoubled(t, sum, rows)
	}
}

// checkDoubled also releases sum.
func checkDoubled(t *testing.T, sum compute.Datum, rows int) {
	defer sum.Release()
	values := sum.(*compute.ArrayDatum).MakeArray().(*array.Int64)
	defer values.Release()
	for i := range rows {
		if values.Value(i) != 2*int64(i) {
			t.Fatalf("row %d is %d", i, values.Value(i))
		}
	}
}
