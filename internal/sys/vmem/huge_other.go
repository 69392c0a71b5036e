//go:build !linux

package vmem

// HasHugePages reports whether UseHugePages can have any effect.
func HasHugePages() bool { return false }

// UseHugePages does nothing on this OS.
func UseHugePages([]byte) {}

// AvoidHugePages does nothing on this OS.
func AvoidHugePages([]byte) {}

// SplitHugePage does nothing on this OS.
func SplitHugePage([]byte) {}
