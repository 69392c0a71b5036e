package layout

import (
	"fmt"

	"github.com/memyard/memyard"
)

// A failure carries an error up from deep in a walk, as a panic that never reaches the
// user. Returning errors would put a test on every step of every walk.
type failure struct{ err error }

// Fail ends the walk that is under way, whose caller has deferred [Catch].
func Fail(err error) { panic(failure{err}) }

// Refuse fails because of what lies at a path.
func Refuse(path, why string) {
	Fail(fmt.Errorf("%w: %s %s", memyard.ErrInvalidArgument, path, why))
}

// Catch is deferred to turn [Fail] into an error.
func Catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		*err = p.err
	default:
		panic(p)
	}
}
