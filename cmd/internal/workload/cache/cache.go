// Package cache is the workload that serves skewed requests from a bounded cache,
// while the sizes of the values drift upwards.
package cache

import (
	"encoding/binary"
	"errors"
	"math"
	"sync"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/offcache"
)

// HitRatioFigure is the name of the figure for the share of requests that hit.
const HitRatioFigure = "hit ratio"

const (
	workers       = 2
	steps         = 100
	smallestValue = 50
	largestValue  = 1000
)

// Workload returns the workload.
func Workload() workload.Workload {
	return ofSize(func(c workload.Config) size {
		return size{c.Size(4_000_000, 40_000_000), c.Size(128<<20, 1<<30)}
	})
}

type size struct{ requests, maxBytes int }

type boundedCache interface {
	Get(dst, key []byte) ([]byte, bool)
	Set(key, value []byte) error
}

func ofSize(sizeFor func(workload.Config) size) workload.Workload {
	return workload.Workload{
		Name:    "cache",
		Summary: "serve skewed requests from a cache with a memory limit, as value sizes drift",
		Variants: []workload.Variant{
			{Name: "go", Run: func(r *workload.Run) error {
				s := sizeFor(r.Config)
				return run(r, s, newGoCache(s.maxBytes))
			}},
			{Name: "memyard", Packages: "offcache", Run: func(r *workload.Run) error {
				s := sizeFor(r.Config)
				c, err := offcache.New(offcache.Options{Name: "cache", MaxBytes: int64(s.maxBytes)})
				if err != nil {
					return err
				}
				defer c.Close()
				return run(r, s, c)
			}},
		},
	}
}

// Zipf returns a rank below n, whose chance falls as about 1/rank.
func Zipf(random *workload.Rand, n int) int {
	u := float64(random.Uint64()>>11) / (1 << 53)
	return min(int(math.Exp(u*math.Log(float64(n)+1))), n) - 1
}

type worker struct {
	random    workload.Rand
	hits, sum int64
	err       error
}

func run(r *workload.Run, s size, c boundedCache) error {
	var all [workers]worker
	for i := range all {
		all[i].random = workload.Rand(i + 1)
	}
	each := s.requests / steps / workers
	for step := range steps {
		var wg sync.WaitGroup
		for i := range all {
			wg.Go(func() {
				all[i] = serve(all[i], c, each, 4*s.requests, smallestValue+(largestValue-smallestValue)*(step+1)/steps)
			})
		}
		wg.Wait()
		r.Progress(step+1, steps)
	}
	r.Finish()

	var total worker
	for _, w := range all {
		total = worker{hits: total.hits + w.hits, sum: total.sum + w.sum, err: errors.Join(total.err, w.err)}
	}
	requests := each * steps * workers
	r.Result("requests", int64(requests))
	r.Result("checksum", total.sum)
	r.Figure(HitRatioFigure, 100*float64(total.hits)/float64(requests), "%")
	r.Figure("limit", float64(s.maxBytes)/(1<<20), "MiB")
	return total.err
}

// serve sums both ends of each value, which depend on the key alone, so the sum
// is the same whichever requests hit.
func serve(w worker, c boundedCache, requests, keys, largest int) worker {
	key, buffer := make([]byte, 16), make([]byte, largestValue)
	for i := 0; i < requests && w.err == nil; i++ {
		id, size := uint32(Zipf(&w.random, keys)), w.random.Between(smallestValue, largest)
		binary.LittleEndian.PutUint32(key, id)
		value, hit := c.Get(buffer[:0], key)
		if hit {
			w.hits++
		} else {
			value = buffer[:size]
			binary.LittleEndian.PutUint32(value, id)
			value[size-1] = byte(id)
			w.err = c.Set(key, value)
		}
		w.sum += int64(binary.LittleEndian.Uint32(value)) + int64(value[len(value)-1])
	}
	return w
}
