// Package memprof shows off-heap memory in the usual tools: a heap profile for
// `go tool pprof`, and figures by allocator for expvar and metrics.
//
// Sampling is on by default at the rate of Go's own heap profile, one sample in
// 512 KiB on average; see memyard.Debug. Each sample is weighted by how unlikely
// it was, so the bytes of a site are estimated without bias whatever its block
// sizes. Packages malloc and jemalloc sample blocks. An allocator that takes whole
// chunks from the OS is sampled by chunk, at the call that needed a new one. Chunks
// of Go memory are left to Go's own profile.
//
// Importing the package registers nothing. Any goroutine may call it.
//
// A large map or cache is sampled once for each 64th that it grows by, and a byte pool by allocation
// when leaks are tracked. The alloc views keep the label "allocator" for 64 names at each stack.
package memprof
