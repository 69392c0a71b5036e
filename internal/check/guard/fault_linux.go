//go:build (amd64 || arm64) && !purego

package guard

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// A fault outside a goroutine that called debug.SetPanicOnFault ends the process,
// and Go has no hook for it. So a handler of a few instructions goes in front of
// the runtime's. Package os/signal allows that if the handler keeps the runtime's
// flags and passes the signal on. It writes the report of the block or fence at the faulting
// address, if there is one, to standard error. It uses no stack and no Go code.

// nextHandler is the handler that was there before.
var nextHandler uintptr //nolint:unused // the assembly reads it

func faultHandlerAddress() uintptr

// sigaction is the kernel's struct on both architectures.
type sigaction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

//go:norace
func installFaultHandler() {
	const (
		sigIgnore = 1
		saSiginfo = 4
	)
	var action sigaction
	if !setSigaction(nil, &action) || action.handler <= sigIgnore || action.flags&saSiginfo == 0 {
		return
	}
	nextHandler, action.handler = action.handler, faultHandlerAddress()
	setSigaction(&action, nil)
}

func setSigaction(action, old *sigaction) bool {
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGSEGV),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(old)), unsafe.Sizeof(sigaction{}.mask), 0, 0)
	return errno == 0
}
