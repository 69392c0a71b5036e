package records

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/records/internal/spill"
)

// Errors wrap these, those of package memyard, or those of the OS and of the
// context. Test for them with [errors.Is].
var (
	// ErrFull means that a record would pass [Options.TotalLimit].
	ErrFull = errors.New("total limit reached")

	// ErrScanning means that a call had to be refused because a loop over All or
	// Sorted has not ended.
	ErrScanning = errors.New("a scan is in progress")

	// ErrCorrupt means that the disk gave back other bytes than were written.
	ErrCorrupt = spill.ErrCorrupt
)

// A PanicError is the panic of a function in an [Order].
type PanicError struct {
	Value any    // as recovered
	Stack []byte // of the goroutine that panicked
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("a function of the Order panicked: %v", e.Value)
}

// Unwrap returns Value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

var errGoexit = errors.New("a function of the Order called runtime.Goexit")

// catchPanic runs work, which calls functions of an Order, and sets *err however it
// ends. The caller's deferred functions can thus see a Goexit too.
func catchPanic(err *error, work func() error) {
	*err = errGoexit
	defer func() {
		if value := recover(); value != nil {
			*err = &PanicError{value, debug.Stack()}
		}
	}()
	*err = work()
}

// named puts the package's name before an error that is about to leave it.
func named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("records: %w", err)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("records: %w: %s", memyard.ErrInvalidArgument, fmt.Sprintf(format, args...))
}

// notMade is the panic of a method of an owner that no constructor made.
func notMade(kind string) error {
	return invalid("the %[1]s is nil or the zero value; make one with New%[1]s", kind)
}
