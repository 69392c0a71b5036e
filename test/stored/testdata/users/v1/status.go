// Package v1 has the name of another package.
package v1

// Status has the name of another type.
type Status struct{ Mood string }
