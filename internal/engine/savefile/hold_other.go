//go:build !unix || aix

package savefile

import (
	"os"
	"time"
)

// isHeldUntilRenamed is false because Windows does not rename an open file.
const isHeldUntilRenamed = false

func hold(*os.File) {}

// removeUnlessHeld goes by age, since a save writes to its file all the time.
func removeUnlessHeld(name string) {
	if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() && time.Since(info.ModTime()) > time.Hour {
		_ = os.Remove(name)
	}
}
