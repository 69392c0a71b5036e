// Package entrycodec turns the keys and values of offmap.Concurrent and offcache.Typed into
// bytes and back, so that the two take the same types and fail with the same errors.
package entrycodec

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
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

// AppendValue appends the encoding of *value to dst. It stops with [codec.ErrOverLimit] once that
// is seen to take more than limit bytes.
func (c *Codec[K, V]) AppendValue(dst []byte, value *V, limit int64) (_ []byte, err error) {
	if dst, err = c.Values.Append(dst, value, int(min(limit, math.MaxInt))); err != nil {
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

// FileVersion is that of the files of maps and caches. From version 2 on, the last block lists the
// types in interfaces.
const FileVersion = 2

// EndFile writes the last block, after all entries.
func (c *Codec[K, V]) EndFile(w *savefile.Writer) error { return w.Block(c.Values.ListTypes()) }

// A Source is a file whose entries are being read.
type Source struct {
	types *codec.Types
	value []byte
}

// BeginFile reads what EndFile wrote, and leaves r the blocks of entries.
func (c *Codec[K, V]) BeginFile(r *savefile.Reader) (_ *Source, err error) {
	var list []byte
	if last := len(r.Blocks) - 1; r.Version >= 2 {
		if last < 0 || r.Blocks[last].Size == 0 {
			return nil, r.Damaged(errors.New("it does not list its types"))
		}
		if list, err = r.Read(r.Blocks[last], nil); err != nil {
			return nil, err
		}
		r.Blocks = r.Blocks[:last]
	}
	types, err := c.Values.ReadTypes(list)
	if err != nil {
		return nil, r.Damaged(err)
	}
	return &Source{types: types}, nil
}

// FromFile undoes ToFile. It runs no code of the user's, and so leaves most damage to Check. Its
// result is good until the next call.
func (c *Codec[K, V]) FromFile(s *Source, saved []byte) (stored []byte, err error) {
	if c.Values.IsVerbatim(s.types) {
		return saved, nil
	}
	s.value, err = c.Values.FromFile(s.value[:0], saved, s.types)
	return s.value, err
}

// Check is FromFile that also makes sure that the key and the value decode.
func (c *Codec[K, V]) Check(s *Source, key, saved []byte) (stored []byte, err error) {
	if len(saved) >= vmem.LeastCheckedGoSize { // decoding it takes about as much again
		if err := vmem.CheckGoSize(len(saved)); err != nil {
			return nil, account.Refused(err)
		}
	}
	if stored, err = c.FromFile(s, saved); c.Values.IsVerbatim(s.types) {
		_, err = c.Values.FromFile(nil, saved, s.types)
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
