package records

import (
	"bytes"
	"context"
	"fmt"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/recsort"
)

// A typedScan is one loop over [TypedSorter.Sorted].
type typedScan[T any] struct {
	store   *store
	ctx     context.Context
	values  *codec.Values[T]
	combine func(soFar, next T) T
	yield   func(T, error) bool

	// ahead holds what the merging goroutine has decoded of its last strips, by their
	// number. The pipe's channels order the two goroutines' uses of an element.
	ahead  [pipeDepth]decoded[T]
	merged int // strips that decodeAhead has seen

	// With combine, these are the values of the present key, folded.
	soFar    T
	soFarKey []byte
	started  bool
}

// decoded are the values of the first size bytes of a strip.
type decoded[T any] struct {
	values []T
	size   int
}

// decodeAhead implements readAhead. Decoding takes longer than merging, so the goroutine
// that merges spends its spare time on it. A user's codec stays on the caller's goroutine,
// where its panic belongs.
func (s *typedScan[T]) decodeAhead(strip []byte, hasTime bool) {
	const mostBytes = 128 << 10
	if s.values.IsCustom() {
		return
	}
	d, count := &s.ahead[s.merged%pipeDepth], 0
	if s.merged++; hasTime {
		if d.values == nil {
			d.values = make([]T, min(mostBytes/max(unsafe.Sizeof(s.soFar), 1), uintptr(s.store.memory.frame/16)))
		}
		count, d.size, _ = s.decode(d.values[:cap(d.values)], strip) // consume meets an error again
	}
	d.values = d.values[:count]
}

// consume decodes values a few at a time, and then yields them. Copying a value just
// after its fields were written one by one would stall the processor.
func (s *typedScan[T]) consume(next stream) error {
	const mostValues, mostBytes = 16, 4 << 10
	batch := make([]T, min(1+mostBytes/max(unsafe.Sizeof(s.soFar), 1), mostValues))
	for turn := 0; ; turn++ {
		strip, err := next()
		if err != nil {
			return err
		}
		if len(strip) == 0 {
			if s.started {
				s.yield(s.soFar, nil)
			}
			return nil
		}
		if d := &s.ahead[turn%pipeDepth]; len(d.values) > 0 {
			if more, err := s.emit(d.values, strip); !more {
				return err
			}
			strip = strip[d.size:]
		}
		for len(strip) > 0 {
			count, size, failure := s.decode(batch, strip)
			if more, err := s.emit(batch[:count], strip); !more {
				return err
			}
			if failure != nil {
				return failure
			}
			strip = strip[size:]
		}
	}
}

// decode fills batch from the start of strip, and returns how many values and bytes that was.
func (s *typedScan[T]) decode(batch []T, strip []byte) (count, size int, err error) {
	clear(batch)
	for ; count < len(batch) && size < len(strip); count++ {
		start, end := recsort.Bounds(strip, size)
		_, keyEnd := recsort.Bounds(strip, start)
		if err := s.values.DecodeTo(&batch[count], nil, strip[keyEnd:end]); err != nil {
			return count, size, fmt.Errorf("decoding a value: %w", err)
		}
		size = end
	}
	return count, size, nil
}

// emit yields the values that strip starts with, and reports whether the scan goes on.
func (s *typedScan[T]) emit(values []T, strip []byte) (more bool, err error) {
	cancelled := s.ctx.Done()
	for i := range values {
		if s.store.mustStop(cancelled) {
			return false, s.store.interrupted(s.ctx)
		}
		if s.combine == nil {
			more = s.yield(values[i], nil)
		} else {
			start, end := recsort.Bounds(strip, 0)
			more, strip = s.fold(recsort.LeadingKey(strip[start:end]), values[i]), strip[end:]
		}
		if !more {
			return false, nil
		}
	}
	return true, nil
}

// fold combines v with the values before it that have its key, or else yields those.
func (s *typedScan[T]) fold(key []byte, v T) (more bool) {
	if s.started && bytes.Equal(key, s.soFarKey) {
		s.soFar = s.combine(s.soFar, v)
		return true
	}
	if s.started && !s.yield(s.soFar, nil) {
		return false
	}
	s.soFar, s.soFarKey, s.started = v, append(s.soFarKey[:0], key...), true
	return true
}
