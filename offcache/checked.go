package offcache

import (
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/registry"
)

// Where every block is checked, the slices that a cache lends fault once their time is over.

func (c *Cache) isChecked() bool {
	return c.guardEvery == 1 || c.guardEvery == 0 && registry.ChecksAllByDefault()
}

func (c *Cache) view(b []byte) sampler.View { return sampler.Of(c.pool.Account()).View(b) }

// lend calls visit with an entry that it must not keep.
func (c *Cache) lend(key, value []byte, visit func(key, value []byte) bool) bool {
	if !c.isChecked() {
		return visit(key, value)
	}
	keyView, valueView := c.view(key), c.view(value)
	defer keyView.End()
	defer valueView.End()
	return visit(keyView.Bytes, valueView.Bytes)
}
