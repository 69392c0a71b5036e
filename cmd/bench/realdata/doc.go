// Package realdata tests package frozen on the values of real libraries, and makes the data that
// those tests share with the program in footprint. docs/frozen-libraries.md has the results.
//
// The libraries that are slow to compile need the build tag "libraries". .ci/libraries runs it all.
package realdata
