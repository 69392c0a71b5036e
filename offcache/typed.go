package offcache

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/entrycodec"
)

var errNilArena = fmt.Errorf("offcache: %w: the arena is nil; pass one, or use Get", memyard.ErrInvalidArgument)

// A Typed is a [Cache] of ordinary Go values, which it keeps encoded outside the Go heap.
// Make one with [NewTyped]. The methods that both have behave alike.
//
// Keys match when they are ==. Set keeps a deep copy of its value, and each read returns
// a new deep copy that is the caller's own. Any goroutine may call any method.
type Typed[K comparable, V any] struct {
	_           [0]sync.Mutex // makes go vet flag a copy, as for every owner
	cache       *Cache
	codec       entrycodec.Codec[K, V]
	spareValues *sync.Pool // of *V, for Update; apart, because the runtime refers to a pool in use
}

// NewTyped returns an empty cache that derives its encoding from K and V. It refuses a
// type that cannot be stored, such as one with a function or a channel in it,
// with [memyard.ErrInvalidArgument] and the path of the field.
func NewTyped[K comparable, V any](o Options) (*Typed[K, V], error) {
	return NewTypedWithCodec[K, V](o, nil)
}

// NewTypedWithCodec is [NewTyped] with the user's own encoding of values, unless that is
// nil. If it fails to decode a value, a read drops the entry, reports the error to
// the hook of [memyard.SetReportHook] and finds nothing.
func NewTypedWithCodec[K comparable, V any](o Options, values memyard.Codec[V]) (*Typed[K, V], error) {
	c := &Typed[K, V]{spareValues: &sync.Pool{New: func() any { return new(V) }}}
	var err error
	if c.codec, err = entrycodec.New[K]("offcache", values); err != nil {
		return nil, err
	}
	if c.cache, err = newCache("offcache.Typed", o); err != nil {
		return nil, err
	}
	return c, nil
}

// bytes returns the cache that holds the encoded entries, which is nil if c was never made.
func (c *Typed[K, V]) bytes() *Cache {
	if c == nil {
		return nil
	}
	return c.cache
}

func (c *Typed[K, V]) encodeKey(room *entrycodec.KeyBuffer, key *K) ([]byte, error) {
	if c.bytes() == nil {
		return nil, errClosed
	}
	encoded, err := c.codec.Keys.Encode(room[:0], key)
	if err != nil {
		return nil, c.codec.KeyError(err)
	}
	return encoded, nil
}

// Get returns a copy of the value of key, and reports whether there is one.
func (c *Typed[K, V]) Get(key K) (V, bool) { return c.get(nil, &key) }

// GetIn is [Typed.Get] that puts the value's strings, slices and pointers' targets in an
// arena, so it allocates no Go memory, except for maps, a few standard types and a codec
// of the user's. The value is good until the arena is reset or closed. It panics if the
// arena does.
func (c *Typed[K, V]) GetIn(a *arena.Arena, key K) (V, bool) {
	if a == nil {
		panic(errNilArena)
	}
	return c.get(bump.Of(a), &key)
}

func (c *Typed[K, V]) get(memory codec.Memory, key *K) (value V, found bool) {
	var room entrycodec.KeyBuffer
	encodedKey, err := c.encodeKey(&room, key)
	if err != nil {
		return value, false
	}
	b := entrycodec.TakeBuffer()
	if b.Bytes, found = c.cache.Get(b.Bytes[:0], encodedKey); found {
		err = c.codec.Values.DecodeTo(&value, memory, b.Bytes)
	}
	b.Release()
	if err != nil {
		c.dropUndecodable(encodedKey, err)
		return *new(V), false
	}
	return value, found
}

func (c *Typed[K, V]) dropUndecodable(encodedKey []byte, cause error) {
	c.cache.Delete(encodedKey)
	c.cache.report(fmt.Errorf("offcache: dropped a value that cannot be decoded: %w", cause))
}

// Set is [Cache.Set]. It also returns [memyard.ErrInvalidArgument] for a value that cannot
// be stored, such as a function in an interface, or a key that equals no key, such as NaN,
// and any error from the user's codec.
func (c *Typed[K, V]) Set(key K, value V) error {
	_, err := c.set(&key, &value, 0, false)
	return err
}

// SetWithTTL is [Typed.Set] for an entry that expires after ttl, as in [Cache.SetWithTTL].
func (c *Typed[K, V]) SetWithTTL(key K, value V, ttl time.Duration) error {
	_, err := c.set(&key, &value, ttl, false)
	return err
}

// SetIfAbsent is [Typed.SetWithTTL] that leaves an entry alone if the key has one which
// has not expired. It reports whether it stored the value.
func (c *Typed[K, V]) SetIfAbsent(key K, value V, ttl time.Duration) (bool, error) {
	return c.set(&key, &value, ttl, true)
}

func (c *Typed[K, V]) set(key *K, value *V, ttl time.Duration, ifAbsent bool) (bool, error) {
	var room entrycodec.KeyBuffer
	encodedKey, err := c.encodeKey(&room, key)
	if err != nil {
		return false, err
	}
	b := entrycodec.TakeBuffer()
	defer b.Release()
	if b.Bytes, err = c.encode(b.Bytes[:0], value); err != nil {
		return false, err
	}
	return c.cache.set(encodedKey, b.Bytes, ttl, ifAbsent)
}

// encode stops at the limit for one entry.
func (c *Typed[K, V]) encode(dst []byte, value *V) ([]byte, error) {
	limit := c.cache.maxEntry.Load()
	dst, err := c.codec.AppendValue(dst, value, limit)
	if err != nil && errors.Is(err, codec.ErrOverLimit) {
		if err = errClosed; c.cache.lifetime.Err() == nil {
			err = fmt.Errorf("offcache: %w: the value takes more than %d bytes, which is the most for an entry", ErrTooLarge, limit)
		}
	}
	return dst, err
}

// Update is [Cache.Update]. change gets a copy of the value, or the zero value if found is
// false, and alters it in place. It must not keep the pointer.
func (c *Typed[K, V]) Update(key K, change func(value *V, found bool) (keep bool)) error {
	if change == nil {
		panic(errNilFunc)
	}
	var room entrycodec.KeyBuffer
	encodedKey, err := c.encodeKey(&room, &key)
	if err != nil {
		return err
	}
	u, err := c.cache.beginUpdate(encodedKey)
	if err != nil {
		return err
	}
	defer u.end()
	value, _ := c.spareValues.Get().(*V)
	if u.found {
		if err = c.codec.Values.DecodeTo(value, nil, u.value); err != nil {
			return c.codec.DecodeError(err)
		}
	}
	keep := change(value, u.found)
	if keep {
		u.value, err = c.encode(u.value[:0], value)
	}
	*value = *new(V)
	c.spareValues.Put(value)
	if err != nil {
		return err
	}
	return u.commit(u.value, keep)
}

// GetOrLoad returns the value of key, and on a miss loads and stores it, with the promises
// of [Cache.GetOrLoad]. Each caller gets its own copy.
func (c *Typed[K, V]) GetOrLoad(ctx context.Context, key K,
	load func(context.Context, K) (value V, ttl time.Duration, err error),
) (V, error) {
	if value, found := c.get(nil, &key); found {
		return value, nil
	}
	return c.load(ctx, key, load)
}

// load is apart from GetOrLoad so that only a miss moves its arguments to the heap.
func (c *Typed[K, V]) load(ctx context.Context, key K, load func(context.Context, K) (V, time.Duration, error)) (none V, _ error) {
	if load == nil {
		panic(errNilFunc)
	}
	var room entrycodec.KeyBuffer
	encodedKey, err := c.encodeKey(&room, &key)
	if err != nil {
		return none, err
	}
	encoded, err := c.cache.load(ctx, encodedKey, func(ctx context.Context) ([]byte, time.Duration, error) {
		value, ttl, err := load(ctx, key)
		if err != nil {
			return nil, 0, err
		}
		encoded, err := c.codec.AppendValue(nil, &value, math.MaxInt64) // the callers get it even if it does not fit
		return encoded, ttl, err
	})
	if err != nil {
		return none, err
	}
	value, err := c.codec.Values.Decode(encoded)
	return value, c.codec.DecodeError(err)
}

// Delete is [Cache.Delete].
func (c *Typed[K, V]) Delete(key K) bool {
	var room entrycodec.KeyBuffer
	encodedKey, err := c.encodeKey(&room, &key)
	return err == nil && c.cache.Delete(encodedKey)
}

// TTL is [Cache.TTL].
func (c *Typed[K, V]) TTL(key K) (time.Duration, bool) {
	var room entrycodec.KeyBuffer
	encodedKey, err := c.encodeKey(&room, &key)
	if err != nil {
		return 0, false
	}
	return c.cache.TTL(encodedKey)
}

// Renew is [Cache.Renew].
func (c *Typed[K, V]) Renew(key K, ttl time.Duration) (bool, error) {
	var room entrycodec.KeyBuffer
	encodedKey, err := c.encodeKey(&room, &key)
	if err != nil {
		return false, err
	}
	return c.cache.Renew(encodedKey, ttl)
}

// All is [Cache.All]. Its keys and values are the caller's own.
func (c *Typed[K, V]) All() iter.Seq2[K, V] {
	all := c.bytes().All()
	return func(yield func(K, V) bool) {
		for encodedKey, encodedValue := range all {
			if key, value, ok := c.decodeEntry(encodedKey, encodedValue); ok && !yield(key, value) {
				return
			}
		}
	}
}

// OnEvict sets the function that [Options.OnEvict] describes, in place of any other, and
// gives it decoded keys and values that it may keep. A nil one turns that off.
func (c *Typed[K, V]) OnEvict(onEvict func(key K, value V, why Reason)) {
	if c.bytes() == nil {
		return
	}
	if onEvict == nil {
		c.cache.onEvict.Store(nil)
		return
	}
	c.cache.onEvict.Store(new(func(encodedKey, encodedValue []byte, why Reason) {
		if key, value, ok := c.decodeEntry(encodedKey, encodedValue); ok {
			onEvict(key, value, why)
		}
	}))
}

func (c *Typed[K, V]) decodeEntry(encodedKey, encodedValue []byte) (key K, value V, ok bool) {
	key, value, err := c.codec.DecodeEntry(encodedKey, encodedValue)
	if err != nil {
		c.cache.report(err)
	}
	return key, value, err == nil
}
