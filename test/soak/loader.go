package main

import (
	"context"
	"time"

	"github.com/memyard/memyard/offcache"
)

const typedCacheName = "offcache.Typed"

// An excerpt is a typed cache's value. Like a label, it says what it must hold.
type excerpt struct {
	key    uint32
	offset int
	lines  [][]byte // adjacent parts of noise
}

func (d dice) excerpt(key uint32) excerpt {
	e := excerpt{key: key, offset: d.IntN(len(noise) / 2)}
	for range d.IntN(4) {
		e.addLine(d.smallSize())
	}
	return e
}

func (e *excerpt) addLine(size int) {
	end := e.offset
	for _, line := range e.lines {
		end += len(line)
	}
	e.lines = append(e.lines, noise[end:][:size])
}

func (e *excerpt) check(key uint32) {
	check(e.key == key, "corruption in %s: key %d has the value of key %d", typedCacheName, key, e.key)
	rest := noise[e.offset:]
	for _, line := range e.lines {
		checkSame(typedCacheName, line, rest[:len(line)])
		rest = rest[len(line):]
	}
}

func (y *yard) openTypedCache(d dice) {
	var err error
	y.typedCache, err = offcache.NewTyped[uint32, excerpt](offcache.Options{MaxBytes: y.cacheLimit, Budget: y.budget(d), DefaultTTL: time.Second})
	must(err)
	y.typedCache.OnEvict(func(key uint32, e excerpt, _ offcache.Reason) { e.check(key) })
}

// A loader loads, updates and deletes keys that all goroutines fight over.
type loader struct{ seat }

func openLoader(s seat) job { return loader{s} }

func (j loader) step() {
	cache, key := j.typedCache, j.Uint32N(16<<j.IntN(10))
	switch {
	case j.oneIn(2000):
		j.did(typedCacheName, cache.SetMaxBytes(max(j.cacheLimit>>j.IntN(3), mib)))
	case j.oneIn(8):
		cache.Delete(key)
	case j.oneIn(3):
		j.did(typedCacheName, cache.Update(key, func(e *excerpt, found bool) bool {
			if found {
				e.check(key)
				e.addLine(j.smallSize())
			}
			return found && len(e.lines) < 8
		}))
	default:
		fresh := j.excerpt(key) // the load may run on another goroutine, which cannot share the dice
		load := func(context.Context, uint32) (excerpt, time.Duration, error) { return fresh, 0, nil }
		e, err := cache.GetOrLoad(context.Background(), key, load)
		if j.did(typedCacheName, err) {
			e.check(key)
		}
	}
}

func (j loader) close() {}
