package savefile

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// createUnnamed creates a file in dir that has no name until link gives it one, so a
// process that is killed while it saves leaves nothing behind. It returns nil where
// the file system cannot do that.
func createUnnamed(dir, name string) (file *os.File, link func() error) {
	// Some hosts make such a file but refuse to link it: they have no /proc, or a policy
	// forbids links. Find that out with an empty file, not after writing gigabytes.
	probe, link := openUnnamed(dir, name)
	if probe == nil {
		return nil, nil
	}
	defer probe.Close()
	if link() != nil || os.Remove(name) != nil {
		return nil, nil
	}
	return openUnnamed(dir, name)
}

func openUnnamed(dir, name string) (file *os.File, link func() error) {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC|unix.O_LARGEFILE, 0o600)
	if err != nil {
		return nil, nil
	}
	file = os.NewFile(uintptr(fd), name)
	hold(file)
	return file, func() error {
		// open(2) gives this as the way that needs no capability.
		return os.NewSyscallError("linkat", unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW))
	}
}
