package records

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/recsort"
)

// A TypedOrder says how a [TypedSorter] compares values. Its functions run on the
// goroutine that calls the sorter, and a panic in one passes to that caller and loses
// nothing.
type TypedOrder[T any] struct {
	// Key appends the bytes to sort v by to key, which is empty, and returns the
	// result. [AppendInt], [AppendString] and their like build one field by field. It
	// is required, is called once in each Append, and must not keep key.
	Key func(key []byte, v T) []byte

	// Combine, if set, makes Sorted give one value for each key. It folds the values
	// with that key from the left, in the order of appending, and is not called for a
	// key with one value. It is called anew in each loop, and owns its arguments.
	Combine func(soFar, next T) T
}

// A TypedSorter sorts Go values by a key, in memory up to a limit and on disk beyond
// it. It holds them encoded, off-heap, until Reset or Close, and lends no memory.
//
// Any goroutine may call it, so several can feed one sort. While a loop over
// Sorted runs, appending, Reset and a second loop fail with [ErrScanning].
type TypedSorter[T any] struct {
	sorter *Sorter // each record is the length of the key, the key and the value
	order  TypedOrder[T]
	values *codec.Values[T]
}

// NewTypedSorter returns an empty sorter, with a codec that is derived from T. For a
// type that this cannot take, such as one that holds a function, a channel or an
// interface, the error wraps [memyard.ErrInvalidArgument] and names the field.
func NewTypedSorter[T any](o Options, order TypedOrder[T]) (*TypedSorter[T], error) {
	return NewTypedSorterWithCodec(o, order, nil)
}

// NewTypedSorterWithCodec is [NewTypedSorter] with a codec of the caller's own. Nil
// means the derived one.
func NewTypedSorterWithCodec[T any](o Options, order TypedOrder[T], c memyard.Codec[T]) (*TypedSorter[T], error) {
	if order.Key == nil {
		return nil, invalid("TypedOrder.Key is nil; give a function that appends the key of a value")
	}
	values, err := codec.NewValues(c)
	if err != nil {
		return nil, named(err)
	}
	sorter, err := newSorterOfKind("records.TypedSorter", o, Order{Key: keyOfTyped})
	if err != nil {
		return nil, err
	}
	return &TypedSorter[T]{sorter: sorter, order: order, values: values}, nil
}

func keyOfTyped(record []byte) []byte {
	start, end := recsort.Bounds(record, 0)
	return record[start:end]
}

// An encoding is the Go memory in which Append builds a record, outside the sorter's
// lock, so that several producers encode at once.
type encoding struct{ key, record []byte }

// largestPooled keeps one large value from tying up Go memory in the pool.
const largestPooled = 1 << 20

var encodings = sync.Pool{New: func() any { return &encoding{key: make([]byte, 0, 128)} }}

// Append adds a copy of v and of all that it points to. After an error, such as for a
// cycle in v, it is not added, and all earlier values are still held.
func (s *TypedSorter[T]) Append(v T) error {
	store := s.made().store
	e, _ := encodings.Get().(*encoding)
	key := s.order.Key(e.key, v)
	if len(key) > cap(e.key) {
		e.key = make([]byte, 0, 2*len(key)) // key itself may be memory of the caller's
	}
	var err error
	e.record = append(binary.AppendUvarint(e.record[:0], uint64(len(key))), key...)
	if e.record, err = s.values.Append(e.record, &v); err != nil {
		return fmt.Errorf("records: encoding a value: %w", err)
	}
	err = store.append(e.record)
	if cap(e.record) <= largestPooled {
		encodings.Put(e)
	}
	return err
}

// Sorted iterates over the values in the order of their keys, merging as it goes.
// Those with equal keys come in the order of appending. Each is the caller's own, to
// keep or change. An error, that of ctx included, ends the loop.
//
// The values stay, so a loop may stop early, and more appends and loops may follow.
func (s *TypedSorter[T]) Sorted(ctx context.Context) iter.Seq2[T, error] {
	store := s.made().store
	return func(yield func(T, error) bool) {
		emit := s.emitEach
		if s.order.Combine != nil {
			emit = s.emitCombined
		}
		err := store.lockAndScan(ctx, func() error {
			return s.sorter.mergeAll(ctx, func(next stream) error { return emit(ctx, next, yield) })
		})
		if err != nil {
			var zero T
			yield(zero, named(err))
		}
	}
}

// decodeEach calls visit with the key and the value of each record. It reports whether
// visit wants more.
func (s *TypedSorter[T]) decodeEach(ctx context.Context, next stream, visit func(key []byte, v T) bool) (more bool, err error) {
	var failure error
	more, err = s.sorter.store.emit(ctx, next, func(record []byte, _ error) bool {
		start, end := recsort.Bounds(record, 0)
		v, err := s.values.Decode(record[end:])
		if err != nil {
			failure = fmt.Errorf("decoding a value: %w", err)
			return false
		}
		return visit(record[start:end], v)
	})
	return more, cmp.Or(err, failure)
}

func (s *TypedSorter[T]) emitEach(ctx context.Context, next stream, yield func(T, error) bool) error {
	_, err := s.decodeEach(ctx, next, func(_ []byte, v T) bool { return yield(v, nil) })
	return err
}

func (s *TypedSorter[T]) emitCombined(ctx context.Context, next stream, yield func(T, error) bool) error {
	var (
		soFar    T
		soFarKey []byte
		started  bool
	)
	more, err := s.decodeEach(ctx, next, func(key []byte, v T) bool {
		if started && bytes.Equal(key, soFarKey) {
			soFar = s.order.Combine(soFar, v)
			return true
		}
		if started && !yield(soFar, nil) {
			return false
		}
		soFar, soFarKey, started = v, append(soFarKey[:0], key...), true
		return true
	})
	if more && err == nil {
		yield(soFar, nil)
	}
	return err
}

// Len returns the number of values appended, whether or not they combine.
func (s *TypedSorter[T]) Len() int64 { return s.made().Len() }

// Stats returns the present figures. Bytes, like [Options.TotalLimit], counts the
// encoded values with their keys.
func (s *TypedSorter[T]) Stats() Stats { return s.made().Stats() }

// Reset is as [Buffer.Reset].
func (s *TypedSorter[T]) Reset() error { return s.made().Reset() }

// Trim is as [Buffer.Trim].
func (s *TypedSorter[T]) Trim() { s.made().Trim() }

// Close is as [Sorter.Close].
func (s *TypedSorter[T]) Close() error { return s.made().Close() }

// made returns the sorter of records, and panics if there is none.
func (s *TypedSorter[T]) made() *Sorter {
	if s == nil || s.sorter == nil {
		panic(errNoTypedSorter)
	}
	return s.sorter
}

var errNoTypedSorter = notMade("TypedSorter")
