//go:build go1.28 || purego

package xunsafe

const mapLayoutWasRead = false
