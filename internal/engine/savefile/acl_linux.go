package savefile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const aclAttribute = "system.posix_acl_access"

// nfsACLAttribute is a variable so that a test needs no server.
var nfsACLAttribute = "system.nfs4_acl"

// keepACL gives file the POSIX or NFSv4 access control list of the file at path, or none if that has
// none, in place of any from the directory.
func keepACL(file *os.File, path string, isSameGroup bool) modeRule {
	const mostBytes = 64 << 10 // of any attribute
	hasNone := func(err error) bool { return errors.Is(err, unix.ENODATA) || errors.Is(err, errors.ErrUnsupported) }
	list, fd := make([]byte, mostBytes), int(file.Fd())
	for _, attribute := range []string{aclAttribute, nfsACLAttribute} {
		if size, err := unix.Lgetxattr(path, attribute, list); hasNone(err) {
			continue
		} else if err == nil && isSameGroup && unix.Fsetxattr(fd, attribute, list[:size], 0) == nil {
			return leaveMode
		}
		return setOwnerOnly
	}
	if _, err := unix.Fgetxattr(fd, aclAttribute, list); hasNone(err) || unix.Fremovexattr(fd, aclAttribute) == nil {
		return setOldMode
	}
	return setOwnerOnly
}
