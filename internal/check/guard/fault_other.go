//go:build !(linux && (amd64 || arm64)) || purego

package guard

// Here a fault is explained only on request, through Lookup.
func installFaultHandler() {}
