//go:build unix && !darwin

package savefile

// dropInherited does nothing, since here the mode of a new file limits what its directory's list gives.
func dropInherited(string) {}
