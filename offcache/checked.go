package offcache

import (
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/registry"
)

// Where every block is checked, the slices that a cache lends fault once their time is over.

func (c *Cache) view(b []byte) sampler.View { return sampler.Of(c.pool.Account()).View(b) }

// lend calls visit with an entry that it must not keep.
func (c *Cache) lend(key, value []byte, visit func(key, value []byte) bool) bool {
	if !registry.ChecksAllByDefault() {
		return visit(key, value)
	}
	keyView, valueView := c.view(key), c.view(value)
	defer keyView.End()
	defer valueView.End()
	return visit(keyView.Bytes, valueView.Bytes)
}
