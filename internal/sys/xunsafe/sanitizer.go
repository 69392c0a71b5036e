package xunsafe

// Sanitized reports whether RaceFree and RaceAlloc do anything.
const Sanitized = RaceEnabled || asanEnabled

// RaceFreeHidden is RaceFree for a caller inside HideSync, which is where a free
// learns that it can no longer fail.
func RaceFreeHidden(address uintptr, n int) {
	if Sanitized {
		ShowSync()
		RaceFree(BytesAt(address, n))
		HideSync()
	}
}
