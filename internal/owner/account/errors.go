package account

import (
	"fmt"

	"github.com/memyard/memyard"
)

// ErrUsedAfterClose is [memyard.ErrClosed] with what to do about it.
var ErrUsedAfterClose = fmt.Errorf("%w; close it only after its last use", memyard.ErrClosed)

// Copied is the panic of an owner that was copied by value. kind is as in [Options].
func Copied(kind string) error {
	return fmt.Errorf("%w: the %s was copied by value; keep and pass a pointer to the original", memyard.ErrInvalidArgument, kind)
}
