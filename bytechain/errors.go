package bytechain

import (
	"errors"
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/bytecursor"
)

var (
	// ErrOverflow is returned for a varint that does not fit 64 bits.
	ErrOverflow = bytecursor.ErrOverflow

	// ErrStaleReader is what a [Reader] panics with when its chain has changed
	// in any way but growing at the end.
	ErrStaleReader = errors.New("bytechain: the chain was cut, prepended to, flattened or released under its Reader; call Reader.Reset")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("bytechain: %w: %s", memyard.ErrInvalidArgument, fmt.Sprintf(format, args...))
}

var (
	errNilChain  = invalid("the Chain is nil; use New or a zero Chain")
	errNilReader = invalid("the Reader is nil; use Chain.NewReader")
)

var errCopiedChain = invalid("the Chain was copied by value; keep and pass a pointer to the original, or share its bytes with AppendShared")
