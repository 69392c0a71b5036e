package records

import (
	"context"
	"slices"
)

// emitCombined yields one record for each key. The record being folded is in Go
// memory, where Combine can append to it.
func (s *Sorter) emitCombined(ctx context.Context, next stream, yield func([]byte, error) bool) error {
	var soFar []byte // nil before the first record
	var failure error
	more, err := s.store.emit(ctx, next, func(record []byte, _ error) bool {
		if soFar == nil {
			soFar = append([]byte{}, record...)
			return true
		}
		var folded bool
		catchPanic(&failure, func() error {
			if s.order.CompareKeys(s.order.KeyOf(slices.Clip(soFar)), s.order.KeyOf(record)) == 0 {
				soFar, folded = append(soFar[:0], s.combine(soFar, record)...), true
			}
			return nil
		})
		if folded {
			return true
		}
		if failure != nil || !yield(slices.Clip(soFar), nil) {
			return false
		}
		soFar = append(soFar[:0], record...)
		return true
	})
	if err != nil {
		return err
	}
	if more {
		yield(slices.Clip(soFar), nil)
	}
	return failure
}
