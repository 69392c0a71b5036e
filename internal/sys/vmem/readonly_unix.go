//go:build linux || darwin || dragonfly || freebsd || netbsd || openbsd

package vmem

import (
	"os"

	"golang.org/x/sys/unix"
)

func osSetWritable(pages []byte, writable bool) error {
	access := unix.PROT_READ
	if writable {
		access |= unix.PROT_WRITE
	}
	return os.NewSyscallError("mprotect", unix.Mprotect(pages, access))
}
