// Package entrycodec turns the keys and values of offmap.Concurrent and offcache.Typed into
// bytes and back, so that the two take the same types and fail with the same errors.
package entrycodec

import (
	"errors"
	"fmt"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/codec"
)

// A KeyBuffer is the stack space in which a key is encoded. Strings and integers need none.
type KeyBuffer [128]byte

// MostPooledBytes is the largest Go buffer that is kept for reuse, so that one huge entry does
// not hold Go memory for good.
const MostPooledBytes = 4 << 20

// A Codec serves one container. Any goroutine may call it.
type Codec[K comparable, V any] struct {
	Keys   *codec.Keys[K]
	Values *codec.Values[V]
	prefix string
}

// New derives the codec of K, and that of V unless custom is set. Each error begins with prefix.
func New[K comparable, V any](prefix string, custom memyard.Codec[V]) (c Codec[K, V], err error) {
	if c.Keys, err = codec.NewKeys[K](); err == nil {
		c.Values, err = codec.NewValues(custom)
	}
	c.prefix = prefix
	return c, c.wrap("cannot store this type", err)
}

func (c *Codec[K, V]) wrap(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", c.prefix, what, err)
}

// KeyError is the error to return for one from Keys.Encode. Reads, which only miss on such a
// key, are spared a call by using Keys themselves.
func (c *Codec[K, V]) KeyError(err error) error { return c.wrap("cannot encode the key", err) }

// AppendValue appends the encoding of *value to dst.
func (c *Codec[K, V]) AppendValue(dst []byte, value *V) (_ []byte, err error) {
	if dst, err = c.Values.Append(dst, value); err != nil {
		err = c.wrap("cannot encode the value", err)
	}
	return dst, err
}

// DecodeError is the error to return for one from decoding a stored key or value, or nil.
func (c *Codec[K, V]) DecodeError(err error) error {
	return c.wrap("the codec cannot decode what it encoded", err)
}

// DecodeEntry returns a key and a value that share no memory with their encodings.
func (c *Codec[K, V]) DecodeEntry(encodedKey, encodedValue []byte) (key K, value V, err error) {
	if key, err = c.Keys.Decode(encodedKey); err == nil {
		value, err = c.Values.Decode(encodedValue)
	}
	return key, value, c.DecodeError(err)
}

// Describe returns the description for a file of these entries.
func (c *Codec[K, V]) Describe() codec.Description {
	return codec.Entries(c.Keys.Describe(), c.Values.Describe())
}

// ToFile returns the form that a stored value has in a file. That is stored itself, or is in b.
func (c *Codec[K, V]) ToFile(b *Buffer, stored []byte) []byte {
	if c.Values.IsPortable() {
		return stored
	}
	b.Bytes = c.Values.ToFile(b.Bytes[:0], stored)
	return b.Bytes
}

// FromFile undoes ToFile. It runs no code of the user's, and so leaves most damage to Check.
func (c *Codec[K, V]) FromFile(b *Buffer, saved []byte) (stored []byte, err error) {
	if c.Values.IsPortable() {
		return saved, nil
	}
	b.Bytes, err = c.Values.FromFile(b.Bytes[:0], saved)
	return b.Bytes, err
}

// Check is FromFile that also makes sure that the key and the value decode.
func (c *Codec[K, V]) Check(b *Buffer, key, saved []byte) (stored []byte, err error) {
	if stored, err = c.FromFile(b, saved); c.Values.IsPortable() {
		_, err = c.Values.FromFile(nil, saved)
	}
	return stored, errors.Join(err, c.Keys.Check(key))
}

// A Buffer holds an encoded value, so that coding happens with no lock held.
type Buffer struct{ Bytes []byte }

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// TakeBuffer returns a buffer with any contents.
func TakeBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Release ends the use of b.
func (b *Buffer) Release() {
	if cap(b.Bytes) <= MostPooledBytes {
		buffers.Put(b)
	}
}
