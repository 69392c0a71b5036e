package offcache

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

// mustEnd calls f on another goroutine, and waits far longer than f can take unless it is blocked.
func mustEnd(t *testing.T, what string, f func()) {
	ended := make(chan struct{})
	go func() {
		f()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(time.Minute):
		t.Error(what, "is blocked")
	}
}

func TestReadsEndWhileAnotherReaderIsInTheShard(t *testing.T) {
	for _, policy := range []Policy{ScanResistant, LRU} {
		c := open(t, Options{MaxBytes: 1 << 20, Policy: policy})
		setRange(t, c, 0, 2, 10)
		must(t, c.SetWithTTL(keyOf(2), make([]byte, 20_000), time.Hour))
		hitsInRange(c, 0, 100)
		ticket := c.shards[0].mu.RLock()
		mustEnd(t, "a read beside another", func() {
			hitsInRange(c, 0, 4)
			c.GetMany([][]byte{keyOf(1), keyOf(3)}, func(int, []byte) {})
			c.TTL(keyOf(2))
			for range c.All() {
				c.Stats()
			}
		})
		c.shards[0].mu.RUnlock(ticket)
		if n := c.Counts(); n != (Counts{Hits: 3 + 3 + 1, Misses: 97 + 1 + 1}) {
			t.Errorf("%+v", n)
		}
	}
}

func TestGetManyAgreesWithGet(t *testing.T) {
	eachPolicy(t, func(t *testing.T, policy Policy) {
		c := open(t, Options{MaxBytes: 16 << 20, Policy: policy})
		var keys [][]byte
		for id := range 3*batchKeys + 1 {
			key := keyOf(id % 90)
			if keys = append(keys, key); id%4 > 0 {
				must(t, c.SetWithTTL(key, []byte(padding[id:][:(id-1)*(id-1)*2]), time.Duration(id%3)*time.Second))
			}
		}
		time.Sleep(time.Second)
		var got, want []int
		c.GetMany(keys, func(i int, value []byte) {
			if alone, _ := c.Get(nil, keys[i]); !bytes.Equal(value, alone) || cap(value) != len(value) {
				t.Errorf("key %d has a wrong value", i)
			}
			got = append(got, i)
		})
		for i, key := range keys {
			if _, ok := c.Get(nil, key); ok {
				want = append(want, i)
			}
		}
		if n := c.Counts(); !slices.Equal(got, want) || len(got) < batchKeys || n.Hits != uint64(3*len(got)) || n.Expirations == 0 {
			t.Errorf("found %v, want %v, with %+v", got, want, n)
		}
	})
}

func TestGetManySeesWhatItsFunctionDoes(t *testing.T) {
	c := open(t, Options{MaxBytes: 1 << 20})
	setRange(t, c, 0, 4, 10)
	var sizes []int
	c.GetMany([][]byte{keyOf(0), keyOf(1), keyOf(2), keyOf(3)}, func(i int, value []byte) {
		if sizes = append(sizes, len(value)); i > 0 {
			must(t, c.Close())
			return
		}
		c.Delete(keyOf(1))
		setRange(t, c, 2, 3, 5000)
	})
	if !slices.Equal(sizes, []int{10, 5000}) {
		t.Errorf("found values of %v bytes", sizes)
	}
}

func TestTypedGetManyKeepsIndexesPastKeysThatCannotBeStored(t *testing.T) {
	type key struct {
		Name   string
		Weight float64
	}
	c := openTyped[key, []int](t, Options{MaxBytes: 1 << 20})
	var keys []key
	var got, want []int
	for i := range 4 * batchKeys {
		keys = append(keys, key{strings.Repeat("k", 3*i), []float64{0, math.NaN(), 1}[i%3]})
		if i%3 == 0 {
			must(t, c.Set(keys[i], []int{i}))
			want = append(want, i, i)
		}
	}
	c.GetMany(keys, func(i int, value []int) { got = append(append(got, i), value...) })
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
