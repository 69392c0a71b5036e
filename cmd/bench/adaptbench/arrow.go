package adaptbench

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/memyard/memyard/adapt/arrowmem"
	"github.com/memyard/memyard/cmd/bench/measure"
)

const (
	arrowDefault = "Arrow's default"
	arrowOurs    = "arrowmem.Allocator"
)

func arrowAllocator(side string) memory.Allocator {
	if side == arrowOurs {
		return arrowmem.New(nil)
	}
	return memory.DefaultAllocator
}

func arrowBuffers(r *measure.Report) {
	r.Note("Allocate a zeroed buffer, write a byte to every 4 KiB of it and free it.")
	var columns []measure.Column
	for _, size := range []int{64, 4 << 10, 1 << 20} {
		side := func(name string) measure.Side {
			mem := arrowAllocator(name)
			return measure.PerOp(name, (256<<20)/(size+256), func(ops int) {
				for range ops {
					b := mem.Allocate(size)
					touch(b)
					mem.Free(b)
				}
			})
		}
		columns = append(columns, r.Compare(fmt.Sprintf("%d B (ns)", size), side(arrowDefault), side(arrowOurs)))
	}
	r.Show(columns, measure.Over(arrowOurs, arrowDefault))
}

const (
	batchRows   = 32 << 10
	batchCount  = 256
	batchWindow = 64
)

func arrowBatches(r *measure.Report) {
	r.Note("Build %d record batches of %d rows, row by row: an integer, a float that may be null and a string. "+
		"The last %d are kept, and each is checked before its release.", batchCount, batchRows, batchWindow)
	series := r.Interleave([]string{arrowDefault, arrowOurs}, func(side string) measure.Values { return r.Child("batches", side) })
	r.Show([]measure.Column{series.Column("A row (ns)", nanos), series.PeakRSS(), series.Collections()}, measure.Over(arrowOurs, arrowDefault))
}

func batchesChild(args []string) measure.Values {
	mem := arrowAllocator(args[0])
	return measureProcess(batchCount*batchRows, func() {
		var window [batchWindow]arrow.RecordBatch
		for i := range batchCount + batchWindow {
			slot := &window[i%batchWindow]
			if i >= batchWindow {
				measure.Must(checkBatch(*slot, (i-batchWindow)*batchRows))
				(*slot).Release()
			}
			if i < batchCount {
				*slot = buildBatch(mem, i*batchRows, batchRows)
			}
		}
	})
}

var batchSchema = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64},
	{Name: "score", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	{Name: "label", Type: arrow.BinaryTypes.String},
}, nil)

func labelOf(id int) string { return "abcdefghijklmnopqrstuvwxyz"[id%27:] }
func hasScore(id int) bool  { return id%7 != 0 }

// buildBatch returns rows whose contents follow from their ids.
func buildBatch(mem memory.Allocator, firstID, rows int) arrow.RecordBatch {
	builder := array.NewRecordBuilder(mem, batchSchema)
	defer builder.Release()
	ids := builder.Field(0).(*array.Int64Builder)
	scores := builder.Field(1).(*array.Float64Builder)
	labels := builder.Field(2).(*array.StringBuilder)
	for id := firstID; id < firstID+rows; id++ {
		ids.Append(int64(id))
		if hasScore(id) {
			scores.Append(float64(id) / 2)
		} else {
			scores.AppendNull()
		}
		labels.Append(labelOf(id))
	}
	return builder.NewRecordBatch()
}

func checkBatch(batch arrow.RecordBatch, firstID int) error {
	ids := batch.Column(0).(*array.Int64)
	scores := batch.Column(1).(*array.Float64)
	labels := batch.Column(2).(*array.String)
	for i := range ids.Len() {
		id := firstID + i
		if ids.Value(i) != int64(id) || labels.Value(i) != labelOf(id) ||
			scores.IsValid(i) != hasScore(id) || hasScore(id) && scores.Value(i) != float64(id)/2 {
			return fmt.Errorf("the row with id %d is wrong", id)
		}
	}
	return nil
}
