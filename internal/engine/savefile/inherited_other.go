//go:build unix && !darwin && !freebsd

package savefile

// dropInherited does nothing, since the mode of a new file limits what a POSIX list of its directory gives.
func dropInherited(string) {}
