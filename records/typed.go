package records

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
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
// it. It holds them encoded, off-heap, until Reset or Close. It lends no memory, so one
// that is dropped is freed after a collection. A copy is the same sorter.
//
// Any goroutine may call it, so several can feed one sort. While a loop over
// Sorted runs, appending, Reset and a second loop fail with [ErrScanning].
type TypedSorter[T any] struct {
	_      [0]sync.Mutex // has go vet report a copy
	sorter *Sorter       // each record is the length of the key, the key and the value
	order  TypedOrder[T]
	values *codec.Values[T]
}

// NewTypedSorter returns an empty sorter, with a codec that is derived from T. For a
// type that this cannot take, such as one that holds a function or a channel,
// the error wraps [memyard.ErrInvalidArgument] and names the field.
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
	values.NeverSaved()
	sorter, err := newSorterOfKind("records.TypedSorter", o, recsort.Order{KeyFirst: true}, nil)
	if err != nil {
		return nil, err
	}
	return &TypedSorter[T]{sorter: sorter, order: order, values: values}, nil
}

// recordBuffers holds the Go memory in which Append builds a record. That is done outside
// the sorter's lock, so that several producers encode at once.
var recordBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, 256)) }}

// largestPooled keeps one large value from tying up Go memory in the pool.
const largestPooled = 1 << 20

// Append adds a copy of v and of all that it points to. After an error, such as for a
// function in an interface, it is not added, and all earlier values are still held.
func (s *TypedSorter[T]) Append(v T) error {
	store := s.made().store
	buffer, _ := recordBuffers.Get().(*[]byte)
	record := withLength(*buffer, s.order.Key((*buffer)[1:1], v))
	record, err := s.values.Append(record, &v, int(min(store.totalLimit, math.MaxInt)))
	if err != nil {
		if errors.Is(err, codec.ErrOverLimit) {
			err = fmt.Errorf("%w: it takes more than the TotalLimit of %d bytes", ErrFull, store.totalLimit)
		}
		return fmt.Errorf("records: encoding a value: %w", err)
	}
	err = store.append(record)
	if cap(record) > cap(*buffer) && cap(record) <= largestPooled {
		*buffer = record
	}
	recordBuffers.Put(buffer)
	return err
}

// withLength returns key after its length, in buffer if that has room. A short key that
// was appended to buffer[1:1] need not move. It may also lie elsewhere in buffer, or in
// memory of the caller's.
func withLength(buffer, key []byte) []byte {
	if n := len(key); n > 0 && n < 0x80 && &key[0] == &buffer[:2][1] {
		buffer = buffer[:1+n]
		buffer[0] = byte(n)
		return buffer
	}
	buffer = append(buffer[:recsort.HeaderSize(len(key))], key...)
	binary.PutUvarint(buffer, uint64(len(key))) // last, since key may have been there
	return buffer
}

// Sorted iterates over the values in the order of their keys, merging as it goes.
// Those with equal keys come in the order of appending. Each is the caller's own, to
// keep or change. An error, that of ctx included, ends the loop.
//
// The values stay, so a loop may stop early, and more appends and loops may follow.
func (s *TypedSorter[T]) Sorted(ctx context.Context) iter.Seq2[T, error] {
	store := s.made().store
	return func(yield func(T, error) bool) {
		scan := &typedScan[T]{store: store, ctx: ctx, values: s.values, combine: s.order.Combine, yield: yield}
		err := store.lockAndScan(ctx, func() error {
			return s.sorter.mergeAll(ctx, scan.decodeAhead, scan.consume)
		})
		if err != nil {
			var zero T
			yield(zero, named(err))
		}
	}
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
