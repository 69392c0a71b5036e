package account

import (
	"fmt"

	"github.com/memyard/memyard"
)

// ErrUsedAfterClose is [memyard.ErrClosed] with what to do about it.
var ErrUsedAfterClose = fmt.Errorf("%w; close it only after its last use", memyard.ErrClosed)
