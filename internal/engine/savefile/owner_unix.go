//go:build unix

package savefile

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives file the group and the owner of old, as far as this process may. The
// mode that is kept would otherwise let in other people.
func keepOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		// Most processes need neither call, and a hardened host may kill one that makes it.
		if now, err := file.Stat(); err == nil && !sameOwner(now, stat) {
			_ = file.Chown(-1, int(stat.Gid))
			_ = file.Chown(int(stat.Uid), -1)
		}
	}
}

func sameOwner(info fs.FileInfo, other *syscall.Stat_t) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Uid == other.Uid && stat.Gid == other.Gid
}
