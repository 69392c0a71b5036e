// Package time has the name of a standard package.
package time

// A Duration has the name of a standard type.
type Duration int64
