// Package jemalloc is a memyard.Allocator on the system's jemalloc, for programs
// that want to compare or already depend on it. It needs cgo, the library with
// its functions unprefixed (on Debian, libjemalloc-dev) and the build tag
// jemalloc. Without those the package is empty.
//
// Each call crosses into C once. Unless memyard.Debug says otherwise nothing is
// checked: a double or invalid free corrupts memory, as it does in C. Linking the
// library also makes it the process's C malloc.
package jemalloc
