//go:build !linux

package vmem

// Populate leaves the pages to be faulted in one by one.
func Populate([]byte) {}

// LooksWritten is false, since [Populate] does nothing here.
func LooksWritten([]byte) bool { return false }
