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
	if p := recover(); p != nil {
		*err = ErrorOf(p)
	}
}

// ErrorOf returns the error of a recovered [Fail]. Any other panic goes on.
func ErrorOf(recovered any) error {
	f, ok := recovered.(failure)
	if !ok {
		panic(recovered)
	}
	return f.err
}
