package savefile

import (
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are from sys/acl.h.
const (
	aclTypePOSIX, aclTypeNFS4 = 2, 4
	aclMostEntries            = 254

	aclOwner, aclEveryone = 0x1, 0x40
	aclNoID               = 1<<32 - 1
	aclAllow              = 0x100

	aclLook = 0x9240 // to read the attributes and the list, which any mode allows
	aclOwn  = 0xf6f8 // what the mode 0600 gives the owner
)

type acl struct {
	mostEntries, count uint32
	_                  [4]int32
	entries            [aclMostEntries]aclEntry
}

type aclEntry struct {
	tag, id, rights uint32
	kind, _         uint16
}

// dropInherited removes what an NFSv4 list of the directory has given to others. ZFS does not limit that by the mode.
func dropInherited(name string) {
	list := &acl{mostEntries: aclMostEntries}
	letsOthersIn := func(e aclEntry) bool { return e.kind == aclAllow && e.tag != aclOwner && e.rights&^aclLook != 0 }
	if list.call(unix.SYS___ACL_GET_LINK, name, aclTypeNFS4) != 0 || !slices.ContainsFunc(list.entries[:min(list.count, aclMostEntries)], letsOthersIn) {
		return
	}
	list.count = 2
	list.entries[0] = aclEntry{tag: aclOwner, id: aclNoID, rights: aclOwn, kind: aclAllow}
	list.entries[1] = aclEntry{tag: aclEveryone, id: aclNoID, rights: aclLook, kind: aclAllow}
	_ = list.call(unix.SYS___ACL_SET_LINK, name, aclTypeNFS4)
}

// call gets or sets the list of the file at path.
func (list *acl) call(trap uintptr, path string, kind uintptr) syscall.Errno {
	name, err := unix.BytePtrFromString(path)
	if err != nil {
		return unix.ENOENT
	}
	_, _, errno := unix.Syscall(trap, uintptr(unsafe.Pointer(name)), kind, uintptr(unsafe.Pointer(list)))
	return errno
}

// keepACL gives file the access control list of the file at path, in place of any from the
// directory. Where a file system has such lists, every file has one, which includes its mode.
func keepACL(file *os.File, path string, isSameGroup bool) modeRule {
	for _, kind := range []uintptr{aclTypeNFS4, aclTypePOSIX} {
		list := &acl{mostEntries: aclMostEntries}
		errno := list.call(unix.SYS___ACL_GET_LINK, path, kind)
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
