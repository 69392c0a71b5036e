//go:build unix

package savefile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// createPrivate creates a file that only its owner may open.
func createPrivate(name string) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		dropInherited(name)
	}
	return file, err
}

// A modeRule says which mode is safe for a file once keepACL has dealt with its access control list.
type modeRule int

const (
	setOldMode   modeRule = iota
	setOwnerOnly          // the list is lost, and may have shut out someone whom the old mode lets in
	leaveMode             // the list has set it, and a change of mode may rewrite the list
)

// keepAccess opens a private file to those who could use the old one at path, and to nobody
// else. Whatever the system refuses leaves the file less open, never more.
func keepAccess(file *os.File, path string, old fs.FileInfo) {
	// Most processes need neither call, and a hardened host may kill one that makes it.
	was := statOf(old)
	if now, err := file.Stat(); err == nil && statOf(now).Gid != was.Gid {
		_ = file.Chown(-1, int(was.Gid))
	}
	now, err := file.Stat()
	if err != nil {
		return
	}
	mode, isSameGroup := old.Mode().Perm(), statOf(now).Gid == was.Gid
	if !isSameGroup {
		// Anyone may have moved between the group and the others, so both get what both had.
		both := mode >> 3 & mode & 0o7
		mode = mode&0o700 | both<<3 | both
	}
	switch keepACL(file, path, isSameGroup) {
	case setOldMode:
		_ = file.Chmod(mode)
	case setOwnerOnly:
		_ = file.Chmod(mode & 0o700)
	case leaveMode:
	}
	if statOf(now).Uid != was.Uid {
		_ = file.Chown(int(was.Uid), -1)
	}
}

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// refusePlanted refuses a link or a file that another user has put in a directory such as /tmp.
// The link would choose what is overwritten, and the file who may read the new one. The rule is
// that of Linux's protected_symlinks and protected_regular, which never see these calls.
func refusePlanted(path string, info fs.FileInfo) error {
	owner := statOf(info).Uid
	if int(owner) == os.Geteuid() {
		return nil
	}
	name, _ := filepath.Split(path)
	dir, err := os.Stat(name + ".")
	if err == nil && dir.Mode()&fs.ModeSticky != 0 && dir.Mode()&0o002 != 0 && statOf(dir).Uid != owner {
		err = fmt.Errorf("%w: %s belongs to another user, in a directory where anyone may write; save in a directory of your own", fs.ErrPermission, path)
	}
	return err
}
