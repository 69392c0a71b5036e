//go:build !go1.28 && !purego

package xunsafe

// The layout in gomap.go was read from the source of Go 1.26 and 1.27. Read it again
// in internal/runtime/maps before raising the release above.
const mapLayoutWasRead = true
