package offcachebench

import (
	"time"

	"github.com/VictoriaMetrics/fastcache"
	"github.com/allegro/bigcache"
	"github.com/coocood/freecache"

	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/offcache"
)

const (
	ours = "offcache.Cache"
	fast = "fastcache"
	big  = "bigcache"
	free = "freecache"
)

var peers = []string{fast, big, free}

// open returns a cache with a limit, for about count entries. Only bigcache takes
// that hint, and makes its room at once.
func open(side string, maxBytes, count, valueSize int) entries.Store {
	switch side {
	case fast:
		return fastCache{fastcache.New(maxBytes)}
	case free:
		return freeCache{freecache.NewCache(maxBytes)}
	case big:
		const header = 18
		c, err := bigcache.NewBigCache(bigcache.Config{
			Shards: 256, LifeWindow: time.Hour, HardMaxCacheSize: maxBytes >> 20,
			MaxEntriesInWindow: count, MaxEntrySize: header + entries.KeySize + valueSize,
		})
		measure.Must(err)
		return bigCache{c}
	default:
		return openOurs(maxBytes)
	}
}

func openOurs(maxBytes int) *offcache.Cache {
	c, err := offcache.New(offcache.Options{MaxBytes: int64(maxBytes)})
	measure.Must(err)
	return c
}

type fastCache struct{ *fastcache.Cache }

func (c fastCache) Get(dst, key []byte) ([]byte, bool) { return c.HasGet(dst, key) }

func (c fastCache) Set(key, value []byte) error {
	c.Cache.Set(key, value)
	return nil
}

type freeCache struct{ *freecache.Cache }

func (c freeCache) Set(key, value []byte) error { return c.Cache.Set(key, value, 0) }

func (c freeCache) Get(dst, key []byte) ([]byte, bool) {
	value, err := c.GetWithBuf(key, dst[:cap(dst)])
	return value, err == nil
}

// bigCache is spared a copy of each key, since it keeps none of the strings.
type bigCache struct{ *bigcache.BigCache }

func (c bigCache) Set(key, value []byte) error { return c.BigCache.Set(xunsafe.String(key), value) }

func (c bigCache) Get(_, key []byte) ([]byte, bool) {
	value, err := c.BigCache.Get(xunsafe.String(key))
	return value, err == nil
}
