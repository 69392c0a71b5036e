//go:build !race

package xunsafe

// RaceEnabled reports whether the race detector is on.
const RaceEnabled = false

// HideSync does nothing without the race detector.
func HideSync() {}

// ShowSync does nothing without the race detector.
func ShowSync() {}
