package recordsbench

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload/sort"
	"github.com/memyard/memyard/records"
)

const (
	zSide       = "z.Buffer"
	carefulSide = "careful Go"
	zHeader     = 8
)

type ordering struct {
	name  string
	order records.Order
}

var (
	bytewise     = ordering{"bytewise", records.Order{}}
	byKey        = ordering{"by Key", records.Order{Key: sort.Key}}
	byComparator = ordering{"by Compare", records.Order{Compare: func(x, y []byte) int { return bytes.Compare(sort.Key(x), sort.Key(y)) }}}
)

func (o ordering) on(cores int) string {
	return fmt.Sprintf("records.Sorter %s, %s", o.name, []string{1: "one core", 2: "two cores"}[cores])
}

// A contest makes sides that sort the same input, and checks that they agree.
type contest struct {
	size   int
	agreed *sort.Digest
}

func (c *contest) side(name string, run func(*sort.Digest)) measure.Side {
	return measure.Side{Name: name, Round: func() float64 {
		digest, start := new(sort.Digest), time.Now()
		run(digest)
		elapsed := time.Since(start)
		if digest.Records != int64(c.size) || c.agreed != nil && *c.agreed != *digest {
			panic(fmt.Errorf("%s gave %v, not %v", name, digest, c.agreed))
		}
		c.agreed = digest
		return elapsed.Seconds() * 1e3
	}}
}

func (c *contest) sorter(o ordering, cores int) measure.Side {
	return c.side(o.on(cores), func(digest *sort.Digest) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		c.runSorter(records.Options{Workers: cores}, o.order, digest)
	})
}

func (c *contest) runSorter(o records.Options, order records.Order, digest *sort.Digest) records.Stats {
	sorter, err := records.NewSorter(o, order)
	measure.Must(err)
	defer sorter.Close()
	for record := range sort.Input(c.size, sort.Random) {
		measure.Must(sorter.Append(record))
	}
	for record, err := range sorter.Sorted(context.Background()) {
		measure.Must(err)
		digest.Add(record)
	}
	return sorter.Stats()
}

func (c *contest) z() measure.Side {
	return c.side(zSide, func(digest *sort.Digest) {
		buffer := z.NewBuffer(c.size*(zHeader+sort.MeanSize+1), "bench")
		for record := range sort.Input(c.size, sort.Random) {
			buffer.WriteSlice(record)
		}
		buffer.SortSlice(func(x, y []byte) bool { return bytes.Compare(sort.Key(x), sort.Key(y)) < 0 })
		measure.Must(buffer.SliceIterate(func(record []byte) error {
			digest.Add(record)
			return nil
		}))
		measure.Must(buffer.Release())
	})
}

func (c *contest) slices() measure.Side {
	return c.side("slices.SortFunc", func(digest *sort.Digest) {
		for _, record := range sort.WithSlices(c.size, sort.Input(c.size, sort.Random)) {
			digest.Add(record)
		}
	})
}

func (c *contest) careful() measure.Side {
	return c.side(carefulSide, func(digest *sort.Digest) {
		for record := range sort.WithPrefixIndex(c.size, sort.Input(c.size, sort.Random)) {
			digest.Add(record)
		}
	})
}

func randomKeys(r *measure.Report) {
	r.Note("Append, sort and scan 5,000,000 records of a 16 B random key and an 8 to 40 B value. " +
		"The times include making the records and a digest of the result. " +
		"Careful Go sorts an index of 8 B prefixes and offsets. It, `z.Buffer` and the slices are presized and sort on one core; the `Sorter` is not presized.")
	c := contest{size: sort.FullSize}
	sides := []measure.Side{c.slices(), c.careful(), c.z()}
	for _, o := range []ordering{bytewise, byKey, byComparator} {
		sides = append(sides, c.sorter(o, 1), c.sorter(o, 2))
	}
	r.Show([]measure.Column{r.Compare("Time (ms)", sides...)}, measure.Over(bytewise.on(1), carefulSide), measure.Over(byComparator.on(1), zSide))
}

func appending(r *measure.Report) {
	const ours = "records.Buffer"
	r.Note("Append the 5,000,000 records to a buffer that is not presized, and release it.")
	each := r.Compare("A record (ns)",
		measure.PerOp(zSide, sort.FullSize, func(n int) {
			buffer := z.NewBuffer(0, "bench")
			for record := range sort.Input(n, sort.Random) {
				buffer.WriteSlice(record)
			}
			measure.Must(buffer.Release())
		}),
		measure.PerOp(ours, sort.FullSize, func(n int) {
			buffer, err := records.NewBuffer(records.Options{})
			measure.Must(err)
			for record := range sort.Input(n, sort.Random) {
				measure.Must(buffer.Append(record))
			}
			measure.Must(buffer.Close())
		}))
	r.Show([]measure.Column{each}, measure.Over(ours, zSide))
}
