package memyard

import (
	"fmt"
	"io"
	"reflect"
	"sync/atomic"

	"github.com/memyard/memyard/internal/owner/registry"
)

var (
	errCurrentClosed = fmt.Errorf("memyard: %w: the Current is closed or nil; close it only after its last use", ErrClosed)
	errCurrentEmpty  = fmt.Errorf("memyard: %w: the Current has no version yet; call Replace first", ErrClosed)
)

// Current holds the latest version of an owner that lends its memory, such as a map
// that is rebuilt every hour. It closes each old version after its last reader. Closing
// one as soon as an atomic.Pointer is swapped would unmap memory that is still being read.
//
// The zero value has no version yet. Any goroutine may call it, and no call waits for
// another. A copy of one that has had a version panics at its first call.
type Current[T io.Closer] struct {
	latest atomic.Pointer[version[T]]
	self   atomic.Pointer[Current[T]] // set by Replace; a copy would close the same version again
}

type version[T io.Closer] struct {
	owner T

	// holders counts the readers, and one more while this is the latest version. Once it
	// is zero it stays so.
	holders atomic.Int64

	isEnd bool // it stands for a closed Current, and has no owner
}

// Use calls use with the latest version, which stays open until use returns or panics.
// Neither the version nor any memory that it lends may be kept after that. Use returns
// [ErrClosed], and does not call use, before the first Replace and after Close.
func (c *Current[T]) Use(use func(T)) error {
	for {
		v, err := c.load()
		if err != nil {
			return err
		}
		if v == nil {
			return errCurrentEmpty
		}
		if n := v.holders.Load(); n > 0 && v.holders.CompareAndSwap(n, n+1) {
			v.lend(use)
			return nil
		}
	}
}

// Replace makes next the latest version, and takes on the duty to close it. The version
// before it is closed now, or else by its last reader. An error from that goes to the
// hook of [SetReportHook].
//
// If Replace fails, the caller still owns next. It returns [ErrClosed] after Close, and
// [ErrInvalidArgument] if next is nil or is the latest version already.
func (c *Current[T]) Replace(next T) error {
	owner := reflect.ValueOf(next)
	if !owner.IsValid() || owner.Kind() == reflect.Pointer && owner.IsNil() {
		return fmt.Errorf("memyard: %w: the new version is nil", ErrInvalidArgument)
	}
	fresh := &version[T]{owner: next}
	fresh.holders.Store(1)
	for {
		old, err := c.load()
		if err != nil {
			return err
		}
		if old != nil && owner.Kind() == reflect.Pointer && owner.Equal(reflect.ValueOf(old.owner)) {
			return fmt.Errorf("memyard: %w: the new version is the latest already, and would be closed; build another", ErrInvalidArgument)
		}
		c.self.Store(c)
		if c.latest.CompareAndSwap(old, fresh) {
			old.releaseAndReport()
			return nil
		}
	}
}

// Close ends c. With no reader, it closes the latest version and returns that error.
// Otherwise the last reader closes it, as after Replace. Close may be repeated.
func (c *Current[T]) Close() error {
	if c == nil {
		return nil
	}
	c.refuseCopy()
	return c.latest.Swap(&version[T]{isEnd: true}).release()
}

// load returns the latest version, or nil if there is none yet.
func (c *Current[T]) load() (*version[T], error) {
	if c == nil {
		return nil, errCurrentClosed
	}
	c.refuseCopy()
	v := c.latest.Load()
	if v != nil && v.isEnd {
		return nil, errCurrentClosed
	}
	return v, nil
}

func (c *Current[T]) refuseCopy() {
	if self := c.self.Load(); self != c && self != nil {
		panic(fmt.Errorf("memyard: %w: the Current was copied by value; keep and pass a pointer to the original", ErrInvalidArgument))
	}
}

// lend calls use for a reader that is counted already.
func (v *version[T]) lend(use func(T)) {
	defer v.releaseAndReport()
	use(v.owner)
}

func (v *version[T]) release() error {
	if v == nil || v.isEnd || v.holders.Add(-1) > 0 {
		return nil
	}
	return v.owner.Close()
}

func (v *version[T]) releaseAndReport() {
	if err := v.release(); err != nil {
		registry.Report(fmt.Errorf("closing an old version of a Current: %w", err))
	}
}
