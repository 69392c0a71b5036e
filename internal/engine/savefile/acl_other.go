//go:build unix && !linux

package savefile

import "os"

// keepACL reports that the mode is safe to set. Only the C library reads these systems' access
// control lists.
func keepACL(*os.File, string, bool) bool { return true }
