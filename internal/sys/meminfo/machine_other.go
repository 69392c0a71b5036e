//go:build !(linux || darwin || dragonfly || freebsd || netbsd || openbsd || windows)

package meminfo

func physicalMemory() int64 { return 0 }
