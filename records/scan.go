package records

import (
	"context"
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/recsort"
)

// A stream returns the next strip of records, or nothing at the end.
type stream = func() ([]byte, error)

// scan runs body with the store to itself and every record sealed. It yields an
// error only afterwards, so that the loop can answer it with any call.
func (s *store) scan(ctx context.Context, yield func([]byte, error) bool, body func() error) {
	if err := s.lockAndScan(ctx, body); err != nil {
		yield(nil, named(err))
	}
}

func (s *store) lockAndScan(ctx context.Context, body func() error) error {
	if ctx == nil {
		return fmt.Errorf("%w: the context is nil; pass context.Background()", memyard.ErrInvalidArgument)
	}
	s.lock()
	defer s.mu.Unlock()
	if err := s.await(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil || s.count == 0 {
		return err
	}
	return s.exclusively(scanning, func() error {
		s.seal()
		return body()
	})
}

// withProgress wraps next, which gives total bytes, to report progress and to stop when
// ctx ends or the store is closed.
func (s *store) withProgress(ctx context.Context, stage Stage, total int64, next stream) stream {
	done := int64(0)
	return func() ([]byte, error) {
		if s.progress != nil {
			s.progress(Progress{stage, done, total})
		}
		if done == total {
			return nil, nil
		}
		if err := s.interrupted(ctx); err != nil {
			return nil, err
		}
		strip, err := next()
		done += int64(len(strip))
		return strip, err
	}
}

// emit yields the records of next. It reports whether the loop wants more.
func (s *store) emit(ctx context.Context, next stream, yield func([]byte, error) bool) (more bool, err error) {
	cancelled := ctx.Done()
	for {
		strip, err := next()
		if err != nil || len(strip) == 0 {
			return true, err
		}
		for at := 0; at < len(strip); {
			if s.mustStop(cancelled) {
				return true, s.interrupted(ctx)
			}
			start, end := recsort.Bounds(strip, at)
			if !yield(strip[start:end:end], nil) {
				return false, nil
			}
			at = end
		}
	}
}

// mustStop reports whether interrupted has an error, in less time.
func (s *store) mustStop(cancelled <-chan struct{}) bool {
	return s.closing.Load() || cancelled != nil && isClosed(cancelled)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
