//go:build !(cpeers && cgo)

package mallocbench

// Without the C libraries, no side calls the functions below.
const hasCPeers = false

func jemallocCalloc(int) []byte { panic("built without the tag cpeers") }
func jemallocFree([]byte)       { panic("built without the tag cpeers") }
func mimallocChurn() float64    { panic("built without the tag cpeers") }
