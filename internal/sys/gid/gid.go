// Package gid tells goroutines apart, for diagnoses such as that of a goroutine
// that is about to wait for itself. Nothing else may depend on it, because some
// builds cannot tell.
package gid

// An ID is the address of the runtime's record of a goroutine, which no other running
// goroutine has. The record is never read.
type ID uintptr

// Unknown is the ID of every goroutine in a build without assembly for this.
const Unknown ID = 0
