package vmem

import (
	"errors"
	"sync/atomic"
)

// ErrInjected is the refusal that FailWhen causes.
var ErrInjected = errors.New("injected failure")

var shouldFail atomic.Pointer[func() bool]

// FailWhen makes each Reserve and Commit of the whole process ask fail whether
// to refuse, until restore is called. It is for tests.
func FailWhen(fail func() bool) (restore func()) {
	previous := shouldFail.Swap(&fail)
	return func() { shouldFail.Store(previous) }
}

//go:norace
func injectedFailure() error {
	if fail := shouldFail.Load(); fail != nil && (*fail)() {
		return ErrInjected
	}
	return nil
}
