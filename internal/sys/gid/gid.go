// Package gid tells goroutines apart, for diagnoses such as that of a goroutine
// that is about to wait for itself.
package gid

// An ID belongs to no other running goroutine. With assembly it is the address of the
// runtime's record of the goroutine, which is never read. Without, it is the number that
// stack traces give the goroutine.
type ID uintptr

// Unknown is the ID of no goroutine in particular.
const Unknown ID = 0
