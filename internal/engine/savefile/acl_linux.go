package savefile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const aclAttribute = "system.posix_acl_access"

// keepACL gives file the access control list of the file at path, or none if that has none, in
// place of any from the directory. It reports whether the old mode is then safe to set: with a
// list, the mode's bits for the group are the most that any entry allows.
func keepACL(file *os.File, path string, isSameGroup bool) bool {
	const mostBytes = 64 << 10 // of any attribute
	hasNone := func(err error) bool { return errors.Is(err, unix.ENODATA) || errors.Is(err, errors.ErrUnsupported) }
	list, fd := make([]byte, mostBytes), int(file.Fd())
	if size, err := unix.Lgetxattr(path, aclAttribute, list); !hasNone(err) {
		return err == nil && isSameGroup && unix.Fsetxattr(fd, aclAttribute, list[:size], 0) == nil
	}
	_, err := unix.Fgetxattr(fd, aclAttribute, list)
	return hasNone(err) || unix.Fremovexattr(fd, aclAttribute) == nil
}
