package main

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/memyard/memyard/offcache"
)

const cacheName = "offcache"

// A label starts each cached value and says what must follow, so that any goroutine
// can check it.
type label struct{ key, offset, size uint32 }

const labelSize = 12

func (l label) appendValue(dst []byte) []byte {
	for _, field := range []uint32{l.key, l.offset, l.size} {
		dst = binary.LittleEndian.AppendUint32(dst, field)
	}
	return append(dst, noise[l.offset:][:l.size]...)
}

func checkCached(key, value []byte) label {
	check(len(key) >= 4 && len(value) >= labelSize, "corruption in %s: an entry is too short", cacheName)
	number := binary.LittleEndian.Uint32
	l := label{number(value), number(value[4:]), number(value[8:])}
	check(l.key == number(key) && uint64(l.offset)+uint64(l.size) <= uint64(len(noise)), "corruption in %s: key %d has the label %v", cacheName, number(key), l)
	checkSame(cacheName, value[labelSize:], noise[l.offset:][:l.size])
	return l
}

func (y *yard) openCache(d dice, budgetLimit int64) {
	y.cacheLimit = max(budgetLimit/pick(d, []int64{4, 6, 16}), mib)
	o := offcache.Options{MaxBytes: y.cacheLimit, Budget: y.budget(d), Policy: pick(d, []offcache.Policy{offcache.ScanResistant, offcache.LRU})}
	if d.oneIn(2) {
		o.OnEvict = func(key, value []byte, _ offcache.Reason) { checkCached(key, value) }
	}
	var err error
	y.cache, err = offcache.New(o)
	must(err)
}

// A client uses keys that all goroutines fight over, and keys of its own, which
// must have its last value or none.
type client struct {
	seat
	suffix uint64           // of its own keys
	last   map[uint32]label // under those
	buffer []byte
}

func openCache(s seat) job { return &client{seat: s, suffix: s.Uint64(), last: map[uint32]label{}} }

func (j *client) step() {
	number, own := j.Uint32N(16<<j.IntN(10)), j.oneIn(2)
	key := keyBytes(number)
	if own {
		key = binary.LittleEndian.AppendUint64(key, j.suffix)
	}
	if value, ok := j.cache.Get(j.buffer[:0], key); ok {
		l := checkCached(key, value)
		check(!own || l == j.last[number], "corruption in %s: an old value is back", cacheName)
	}
	var now label
	switch {
	case j.oneIn(20000):
		j.checkAll()
		return
	case j.oneIn(8):
		j.cache.Delete(key)
		j.did(cacheName, nil)
	default:
		size := j.size()
		l := label{number, uint32(j.IntN(len(noise) - size)), uint32(size)}
		value := l.appendValue(j.buffer[:0])
		if cap(value) < 64*kib {
			j.buffer = value
		}
		err := j.cache.SetWithTTL(key, value, pick(j.dice, []time.Duration{0, 0, time.Millisecond, time.Second}))
		if errors.Is(err, offcache.ErrTooLarge) && int64(len(key)+len(value)) > j.cache.MaxEntryBytes() {
			return
		}
		if !j.did(cacheName, err) {
			return // the key keeps its old value
		}
		now = l
	}
	if own {
		j.last[number] = now
	}
}

func (j *client) checkAll() {
	for key, value := range j.cache.All() {
		checkCached(key, value)
	}
	if j.oneIn(8) {
		j.cache.Clear()
	}
}

func (j *client) close() {
	committed := j.cache.Stats().Committed
	check(committed <= j.cacheLimit, "%s has %d bytes committed, with a limit of %d", cacheName, committed, j.cacheLimit)
}
