package vmem

// Protect gives accessible pages back to the OS and makes any access to them fault.
// The Go memory that stands in under the race detector faults too, but may stay
// resident, and must then never be released.
func Protect(pages []byte) error {
	checkRange(pages)
	return osProtect(pages)
}

// Unprotect undoes Protect, and leaves the pages zero.
func Unprotect(pages []byte) error {
	checkRange(pages)
	return osUnprotect(pages)
}
