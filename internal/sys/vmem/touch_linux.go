package vmem

import (
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// Populate makes committed pages resident in one call, which is cheaper than a
// fault for each. It is a hint: kernels before 5.14 refuse it.
func Populate(pages []byte) {
	if IsMapped {
		_ = unix.Madvise(pages, unix.MADV_POPULATE_WRITE)
	}
}

// LooksWritten guesses whether a mapped page has been written, and takes any byte but 0 as
// a sign. It is false where [Populate] does nothing.
//
// The page's user may be writing it, which changes only the guess, or may have protected it.
func LooksWritten(page []byte) (written bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	return IsMapped && !isZero(page)
}
