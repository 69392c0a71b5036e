//go:build unix && !aix

package savefile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// isHeldUntilRenamed says that a temporary file must stay open, and so locked, until it has its name.
const isHeldUntilRenamed = true

// hold locks a file until it is closed. Where the file system has no locks, nobody removes it either.
func hold(file *os.File) {
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	}
}

func removeUnlessHeld(name string) {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() || os.Geteuid() != 0 && int(statOf(info).Uid) != os.Geteuid() {
		return
	}
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer file.Close()
	if unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil {
		_ = os.Remove(name)
	}
}
