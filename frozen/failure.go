package frozen

import (
	"errors"
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
)

// A failure carries an error up from deep in a walk, as a panic that never leaves
// this package. Returning errors would put a test on every step of every walk.
type failure struct{ err error }

func fail(err error) { panic(failure{err}) }

// refuse fails because of what lies at a path.
func refuse(path, why string) {
	fail(fmt.Errorf("%w: %s %s", memyard.ErrInvalidArgument, path, why))
}

// errChanged is for a second walk that finds what the first did not.
var errChanged = fmt.Errorf("%w: the value changed during the call, or holds the same memory as two unrelated types", memyard.ErrInvalidArgument)

var errEqualKeys = errors.New("a map has many keys that are equal once they are copied")

func failChanged() { fail(errChanged) }

// catch is deferred by the exported calls.
func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		*err = fmt.Errorf("frozen: %w", p.err)
	default:
		panic(p)
	}
}

func failTooLarge() { fail(account.Refused(errors.New("the value is larger than the address space"))) }
