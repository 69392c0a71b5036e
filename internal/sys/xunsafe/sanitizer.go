package xunsafe

// Sanitized reports whether RaceFree and RaceAlloc do anything.
const Sanitized = RaceEnabled || asanEnabled

// RaceFreeHidden is RaceFree for a caller inside HideSync. A free must not mark the
// memory before it knows that the block is valid, and it learns that there.
func RaceFreeHidden(address uintptr, n int) {
	if Sanitized {
		ShowSync()
		RaceFree(BytesAt(address, n))
		HideSync()
	}
}
