package offcache

import "github.com/memyard/memyard"

// These methods of Typed concern the whole cache, and no single key.

// Save is [Cache.Save]. The file describes K and V.
func (c *Typed[K, V]) Save(path string) error { return c.bytes().save(path, c.format()) }

// Restore is [Cache.Restore], which adds the file's entries. It returns
// [memyard.ErrTypeChanged] if they were saved with other fields than K and V have.
func (c *Typed[K, V]) Restore(path string) error { return c.bytes().restore(path, c.format()) }

func (c *Typed[K, V]) format() fileFormat {
	if c == nil {
		return nil // a closed cache does not look at it
	}
	return &c.codec
}

// Len is [Cache.Len].
func (c *Typed[K, V]) Len() int { return c.bytes().Len() }

// Counts is [Cache.Counts].
func (c *Typed[K, V]) Counts() Counts { return c.bytes().Counts() }

// Stats is [Cache.Stats]. Live counts the encoded keys and values.
func (c *Typed[K, V]) Stats() memyard.Stats { return c.bytes().Stats() }

// MaxBytes is [Cache.MaxBytes].
func (c *Typed[K, V]) MaxBytes() int64 { return c.bytes().MaxBytes() }

// SetMaxBytes is [Cache.SetMaxBytes].
func (c *Typed[K, V]) SetMaxBytes(maxBytes int64) error { return c.bytes().SetMaxBytes(maxBytes) }

// MaxEntryBytes is [Cache.MaxEntryBytes], for the encoded key and value.
func (c *Typed[K, V]) MaxEntryBytes() int64 { return c.bytes().MaxEntryBytes() }

// Trim is [Cache.Trim].
func (c *Typed[K, V]) Trim() { c.bytes().Trim() }

// Clear is [Cache.Clear].
func (c *Typed[K, V]) Clear() { c.bytes().Clear() }

// Close is [Cache.Close]. Values that reads have returned stay good.
func (c *Typed[K, V]) Close() error { return c.bytes().Close() }
