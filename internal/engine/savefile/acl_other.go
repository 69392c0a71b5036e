//go:build unix && !linux && !darwin && !freebsd

package savefile

import (
	"os"
	"runtime"
)

// keepACL cannot read the access control lists of these systems, so it cannot tell whom the old mode
// would let in. Two of them have no lists.
func keepACL(*os.File, string, bool) modeRule {
	if runtime.GOOS == "openbsd" || runtime.GOOS == "dragonfly" {
		return setOldMode
	}
	return setOwnerOnly
}
