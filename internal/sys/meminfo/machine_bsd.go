//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package meminfo

import "golang.org/x/sys/unix"

func physicalMemory() int64 {
	// These are the names on macOS, on NetBSD, and on the others.
	for _, name := range []string{"hw.memsize", "hw.physmem64", "hw.physmem"} {
		if bytes, err := unix.SysctlUint64(name); err == nil {
			return int64(bytes)
		}
	}
	bytes, _ := unix.SysctlUint32("hw.physmem") // 32-bit FreeBSD
	return int64(bytes)
}
