package savefile

import (
	"encoding/binary"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A list here is apart from the mode, which does not limit what it allows. The attribute that has it
// is an offset, a length and a kauth_filesec of sys/kauth.h.
const (
	filesecMagic, filesecNoList = 0x012cc16d, 1<<32 - 1
	filesecHeaderSize           = 44
	filesecMostSize             = filesecHeaderSize + 128*24
)

func securityAttribute() *unix.Attrlist {
	return &unix.Attrlist{Bitmapcount: unix.ATTR_BIT_MAP_COUNT, Commonattr: unix.ATTR_CMN_EXTENDED_SECURITY}
}

// dropInherited removes the access control list that a new file has got from its directory.
func dropInherited(name string) {
	if list, err := aclOf(name); err != nil || list == nil {
		return
	}
	none, _ := binary.Append(nil, binary.NativeEndian, []uint32{8, filesecHeaderSize, filesecMagic, 11: filesecNoList, 0})
	_ = unix.Setattrlist(name, securityAttribute(), none, unix.FSOPT_NOFOLLOW)
}

// keepACL gives file the access control list of the file at path, if that has one. An entry
// may stand for the file's group, whichever that is.
func keepACL(file *os.File, path string, isSameGroup bool) modeRule {
	list, err := aclOf(path)
	if err != nil || list != nil && (!isSameGroup || unix.Setattrlist(file.Name(), securityAttribute(), list, unix.FSOPT_NOFOLLOW) != nil) {
		return setOwnerOnly
	}
	return setOldMode
}

// aclOf returns the attribute, or nil if the file has no list.
func aclOf(path string) ([]byte, error) {
	name, err := unix.BytePtrFromString(path)
	if err != nil {
		return nil, err
	}
	reply := make([]byte, 12+filesecMostSize) // its own length comes first
	//nolint:staticcheck // package unix has no function for this call
	_, _, errno := unix.Syscall6(unix.SYS_GETATTRLIST, uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(securityAttribute())),
		uintptr(unsafe.Pointer(&reply[0])), uintptr(len(reply)), unix.FSOPT_NOFOLLOW, 0)
	switch {
	case errno == unix.ENOTSUP || errno == unix.EINVAL || errno == 0 && binary.NativeEndian.Uint32(reply[8:]) == 0:
		return nil, nil
	case errno != 0:
		return nil, errno
	}
	return reply[4:], nil
}
