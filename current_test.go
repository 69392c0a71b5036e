package memyard_test

import (
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

type countedCloser struct {
	closes atomic.Int32
	err    error
}

func (c *countedCloser) Close() error {
	c.closes.Add(1)
	return c.err
}

func TestCurrentClosesEachVersionOnceAfterItsReaders(t *testing.T) {
	var current memyard.Current[*countedCloser]
	versions := make([]countedCloser, 2000)
	replace := func(i int) {
		if err := current.Replace(&versions[i]); err != nil {
			t.Error(err)
		}
		runtime.Gosched()
	}
	replace(0)
	var readers, writers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for current.Use(func(v *countedCloser) {
				if runtime.Gosched(); v.closes.Load() != 0 {
					t.Error("a version is closed under its reader")
				}
			}) == nil {
				runtime.Gosched()
			}
		})
	}
	for first := range 2 {
		writers.Go(func() {
			for i := 1 + first; i < len(versions); i += 2 {
				replace(i)
			}
		})
	}
	writers.Wait()
	if err := errors.Join(current.Close(), current.Close()); err != nil {
		t.Error(err)
	}
	readers.Wait()
	for i := range versions {
		if n := versions[i].closes.Load(); n != 1 {
			t.Fatalf("version %d was closed %d times", i, n)
		}
	}
}

func TestCurrentSurvivesAReaderThatReplacesAndPanics(t *testing.T) {
	var reported error
	defer memyard.SetReportHook(memyard.SetReportHook(func(err error) { reported = err }))
	var current memyard.Current[*countedCloser]
	old, next := &countedCloser{err: io.ErrClosedPipe}, &countedCloser{err: io.ErrShortWrite}
	_ = current.Replace(old)
	testkit.PanicsWith(t, io.EOF, func() {
		_ = current.Use(func(*countedCloser) {
			if err := current.Replace(next); err != nil || old.closes.Load() != 0 {
				t.Errorf("Replace gave %v, with %d closes", err, old.closes.Load())
			}
			panic(io.EOF)
		})
	})
	if err := current.Close(); old.closes.Load() != 1 || !errors.Is(reported, old.err) || !errors.Is(err, next.err) {
		t.Errorf("%d closes; the hook got %v and Close gave %v", old.closes.Load(), reported, err)
	}
}

func TestCurrentRefusesMisuse(t *testing.T) {
	var empty, closed, open memyard.Current[io.Closer]
	owner := new(countedCloser)
	_, _ = closed.Close(), open.Replace(owner)
	var none *memyard.Current[io.Closer]
	for i, err := range []error{empty.Use(nil), closed.Use(nil), closed.Replace(owner), none.Use(nil), none.Replace(owner)} {
		if !errors.Is(err, memyard.ErrClosed) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	for i, err := range []error{open.Replace(nil), open.Replace((*countedCloser)(nil)), open.Replace(owner)} {
		if !errors.Is(err, memyard.ErrInvalidArgument) {
			t.Errorf("bad version %d gave %v", i, err)
		}
	}
	if none.Close() != nil || owner.closes.Load() != 0 {
		t.Error("a refused version was closed")
	}
}

func BenchmarkCurrentUse(b *testing.B) {
	var current memyard.Current[*countedCloser]
	_ = current.Replace(new(countedCloser))
	for b.Loop() {
		_ = current.Use(func(*countedCloser) {})
	}
}
