package adaptbench

import (
	"bytes"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/adapt/arrowmem"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
)

// checkedAllocator fails the test unless the heap was used, and both Arrow and the
// heap find nothing live at its end.
func checkedAllocator(t *testing.T, budget *memyard.Budget) memory.Allocator {
	heap := malloc.NewHeap(malloc.Options{Budget: budget})
	mem := memory.NewCheckedAllocator(arrowmem.New(heap))
	t.Cleanup(func() {
		if budget == nil { // Arrow counts a request even if it panics
			mem.AssertSize(t, 0)
		}
		if stats := heap.Stats(); stats.Live != 0 || stats.Allocs == 0 {
			t.Errorf("%d bytes are live after %d allocations", stats.Live, stats.Allocs)
		}
		heap.Close()
	})
	return mem
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestArrowBuildsOnManyGoroutines(t *testing.T) {
	mem := checkedAllocator(t, nil)
	var wg sync.WaitGroup
	for _, rows := range []int{0, 1, 63, 1000, 50_000, 400_000} {
		wg.Go(func() {
			batch := buildBatch(mem, rows, rows)
			defer batch.Release()
			if err := checkBatch(batch, rows); err != nil || batch.NumRows() != int64(rows) {
				t.Errorf("%d rows of %d: %v", batch.NumRows(), rows, err)
			}
		})
	}
	wg.Wait()
}

func TestArrowSliceOutlivesItsParent(t *testing.T) {
	mem := checkedAllocator(t, nil)
	parent := buildBatch(mem, 0, 1000)
	slice := parent.NewSlice(333, 777)
	defer slice.Release()
	parent.Release()
	other := buildBatch(mem, 5000, 1000) // would take over the parent's memory
	defer other.Release()
	must(t, checkBatch(slice, 333))
}

func TestArrowRoundTripsThroughIPC(t *testing.T) {
	for name, options := range map[string][]ipc.Option{"plain": nil, "lz4": {ipc.WithLZ4()}, "zstd": {ipc.WithZstd()}} {
		t.Run(name, func(t *testing.T) {
			mem := checkedAllocator(t, nil)
			whole := buildBatch(mem, 0, 20_000)
			defer whole.Release()

			var wire bytes.Buffer
			writer := ipc.NewWriter(&wire, append(options, ipc.WithSchema(batchSchema), ipc.WithAllocator(mem))...)
			cuts := []int64{0, 1, 1, 1001, whole.NumRows()}
			for i := range len(cuts) - 1 {
				slice := whole.NewSlice(cuts[i], cuts[i+1])
				must(t, writer.Write(slice))
				slice.Release()
			}
			must(t, writer.Close())

			reader, err := ipc.NewReader(&wire, ipc.WithAllocator(mem))
			must(t, err)
			defer reader.Release()
			rows := 0
			for reader.Next() {
				must(t, checkBatch(reader.RecordBatch(), rows))
				rows += int(reader.RecordBatch().NumRows())
			}
			if reader.Err() != nil || rows != int(whole.NumRows()) {
				t.Errorf("read %d rows: %v", rows, reader.Err())
			}
		})
	}
}

func TestArrowNestedTypesMatchTheDefaultAllocator(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "flag", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
		{Name: "list", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
		{Name: "pair", Type: arrow.StructOf(arrow.Field{Name: "view", Type: arrow.BinaryTypes.StringView}), Nullable: true},
		{Name: "word", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, Nullable: true},
	}, nil)
	const row = `{"flag": true, "list": [1, null, 3], "pair": {"view": "too long to be stored inline"}, "word": "a"},
		{"flag": null, "list": null, "pair": null, "word": "b"}`
	parse := func(mem memory.Allocator) arrow.RecordBatch {
		batch, _, err := array.RecordFromJSON(mem, schema, strings.NewReader("["+strings.Repeat(row+",", 2000)+row+"]"))
		must(t, err)
		t.Cleanup(batch.Release)
		return batch
	}
	if !array.RecordEqual(parse(checkedAllocator(t, nil)), parse(memory.DefaultAllocator)) {
		t.Error("the batches differ")
	}
}

func TestArrowBufferSurvivesASpentBudget(t *testing.T) {
	buffer := memory.NewResizableBuffer(checkedAllocator(t, memyard.NewBudget(4<<20)))
	defer buffer.Release()
	buffer.Resize(1000)
	testkit.Fill(buffer.Bytes(), 7)
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { buffer.Resize(8 << 20) })
	if buffer.Len() != 1000 || !testkit.IsFilled(buffer.Bytes(), 7) {
		t.Error("the buffer has changed")
	}
}
