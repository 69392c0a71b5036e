package offmapbench

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/offmap"
)

const (
	counterKeys      = 1_000_000
	counterKeySize   = 16
	counterAdditions = 4_000_000

	xsyncValues   = "xsync"
	xsyncPointers = "xsync of pointers, a lock in each"
)

type counter struct{ requests, bytes int64 }

// A counterMap adds a request to a key's counter, atomically, and sums all counters.
type counterMap struct {
	add func(key string, bytes int64)
	sum func(visit func(counter))
}

func counters(r *measure.Report) {
	r.Note("Two goroutines add to a struct of two numbers, in `offmap.Concurrent` by `Update` and in xsync's `Map` by `Compute`. " +
		"They first create 1,000,000 keys of 16 B, with no presizing, and then make 4,000,000 additions at random. " +
		"The keys are parts of one string that is not counted, so only offmap pays for their bytes. Times are the wall clock over all operations.")
	s := r.Interleave([]string{xsyncValues, xsyncPointers, shared}, func(side string) measure.Values { return r.Child("counters", side) })
	r.Show([]measure.Column{
		s.Column("Creating a key (ns)", "create"), s.Column("An addition (ns)", "add"),
		s.Column("RSS (MiB)", "rss"), s.Column("RSS without garbage (MiB)", "settled"),
	}, measure.Over(shared, xsyncValues), measure.Over(shared, xsyncPointers))
}

func countersChild(args []string) measure.Values {
	var text []byte
	for id := range counterKeys {
		text = fmt.Appendf(text, "client-%09d", id)
	}
	keys := string(text)
	key := func(id int) string { return keys[id*counterKeySize:][:counterKeySize] }
	before := entries.SettledRSS()

	m, v := newCounterMap(args[0]), measure.Values{}
	v["create"] = entries.Share(counterKeys, 2, func(from, to int) {
		for id := from; id < to; id++ {
			m.add(key(id), 3)
		}
	})
	v["add"] = entries.Share(counterAdditions, 2, func(from, to int) {
		random := workload.Rand(from)
		for range to - from {
			m.add(key(random.Below(counterKeys)), 3)
		}
	})
	v["rss"] = (float64(meminfo.Read().RSS) - before) / (1 << 20)
	v["settled"] = (entries.SettledRSS() - before) / (1 << 20)
	runtime.KeepAlive(keys)

	var total counter
	m.sum(func(c counter) { total = counter{total.requests + c.requests, total.bytes + c.bytes} })
	if want := int64(counterKeys + counterAdditions); total != (counter{want, 3 * want}) {
		panic(fmt.Errorf("the counters add up to %v", total))
	}
	return v
}

func newCounterMap(side string) counterMap {
	switch side {
	case xsyncValues:
		return xsyncCounters()
	case xsyncPointers:
		return lockedCounters()
	}
	m := offmap.NewConcurrent[string, counter](offmap.Options{})
	return counterMap{
		add: func(key string, bytes int64) {
			measure.Must(m.Update(key, func(c *counter, _ bool) bool {
				c.requests++
				c.bytes += bytes
				return true
			}))
		},
		sum: func(visit func(counter)) {
			for _, c := range m.All() {
				visit(c)
			}
		},
	}
}

func xsyncCounters() counterMap {
	m := xsync.NewMap[string, counter]()
	return counterMap{
		add: func(key string, bytes int64) {
			m.Compute(key, func(c counter, _ bool) (counter, xsync.ComputeOp) {
				return counter{c.requests + 1, c.bytes + bytes}, xsync.UpdateOp
			})
		},
		sum: func(visit func(counter)) { m.Range(func(_ string, c counter) bool { visit(c); return true }) },
	}
}

// lockedCounters makes no garbage, which is how a careful user of xsync would count.
func lockedCounters() counterMap {
	type locked struct {
		sync.Mutex
		counter
	}
	m := xsync.NewMap[string, *locked]()
	return counterMap{
		add: func(key string, bytes int64) {
			c, _ := m.LoadOrCompute(key, func() (*locked, bool) { return new(locked), false })
			c.Lock()
			c.requests++
			c.bytes += bytes
			c.Unlock()
		},
		sum: func(visit func(counter)) { m.Range(func(_ string, c *locked) bool { visit(c.counter); return true }) },
	}
}

func hotKey(r *measure.Report) {
	r.Note("Every goroutine reads the same key of `offmap.Concurrent`, whose value is two numbers. Times are the wall clock over all reads.")
	m := offmap.NewConcurrent[string, counter](offmap.Options{})
	defer m.Close()
	measure.Must(m.Set("hot", counter{1, 1}))
	readers := func(name string, goroutines int) measure.Side {
		return measure.Side{Name: name, Round: func() float64 {
			return entries.Share(4_000_000, goroutines, func(from, to int) {
				for range to - from {
					if c, _ := m.Get("hot"); c.requests != 1 {
						panic("wrong value")
					}
				}
			})
		}}
	}
	const one, two = "one goroutine", "two goroutines"
	r.Show([]measure.Column{r.Compare("A read (ns)", readers(one, 1), readers(two, 2), readers("1,000 goroutines", 1000))}, measure.Over(two, one))
}
