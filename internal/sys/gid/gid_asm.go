//go:build (amd64 || arm64 || 386) && !purego

package gid

// Current returns the ID of the calling goroutine.
func Current() ID
