package savefile

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are from sys/acl.h.
const (
	aclTypePOSIX, aclTypeNFS4 = 2, 4
	aclMostEntries            = 254
)

type acl struct {
	mostEntries, _ uint32
	_              [4]int32
	_              [aclMostEntries][16]byte
}

// keepACL gives file the access control list of the file at path, in place of any from the
// directory. Where a file system has such lists, every file has one, which includes its mode.
func keepACL(file *os.File, path string, isSameGroup bool) modeRule {
	name, err := unix.BytePtrFromString(path)
	if err != nil {
		return setOwnerOnly
	}
	for _, kind := range []uintptr{aclTypeNFS4, aclTypePOSIX} {
		list := &acl{mostEntries: aclMostEntries}
		_, _, errno := unix.Syscall(unix.SYS___ACL_GET_LINK, uintptr(unsafe.Pointer(name)), kind, uintptr(unsafe.Pointer(list)))
		if errno == unix.EOPNOTSUPP || errno == unix.EINVAL { // the file system has no lists, or the other kind
			continue
		}
		if errno == 0 && isSameGroup {
			if _, _, errno = unix.Syscall(unix.SYS___ACL_SET_FD, file.Fd(), kind, uintptr(unsafe.Pointer(list))); errno == 0 {
				return leaveMode
			}
		}
		return setOwnerOnly
	}
	return setOldMode
}
