//go:build !(linux || darwin || dragonfly || freebsd || netbsd || openbsd || windows)

package meminfo

// Read returns zeros, since this OS gives no figures.
func Read() Usage { return Usage{} }
