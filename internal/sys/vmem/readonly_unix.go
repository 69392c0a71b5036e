//go:build linux || darwin || dragonfly || freebsd || netbsd || openbsd

package vmem

import (
	"os"

	"golang.org/x/sys/unix"
)

func osSetAccess(pages []byte, to access) error {
	protection := [...]int{noAccess: unix.PROT_NONE, readOnly: unix.PROT_READ, readWrite: unix.PROT_READ | unix.PROT_WRITE}[to]
	return os.NewSyscallError("mprotect", unix.Mprotect(pages, protection))
}
