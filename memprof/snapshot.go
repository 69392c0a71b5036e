package memprof

import (
	"encoding/json"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/registry"
)

// Snapshot returns the figures of every allocator that is open, or was dropped
// while it held memory, by its name. Allocators of one name are summed, and those
// with none go under their type, such as "malloc.Heap". Allocs and Frees never
// fall: they include allocators that are gone, and a name that comes back goes on
// from where it was, unless over 4,096 other names have closed since.
//
// An allocator that belongs to one goroutine cannot be asked from another, so it
// gives its committed bytes as Live and counts no calls. Memory from a Backing
// shows under both names.
func Snapshot() map[string]memyard.Stats {
	snapshot := map[string]memyard.Stats{}
	for name, stats := range registry.Snapshot() {
		snapshot[name] = memyard.Stats(stats)
	}
	return snapshot
}

// Var is an expvar.Var whose value is [Snapshot]:
//
//	expvar.Publish("memyard", memprof.Var{})
//
// This package does not import expvar, which would register an HTTP route.
type Var struct{}

// String returns the snapshot as JSON.
func (Var) String() string {
	text, _ := json.Marshal(Snapshot()) // strings and integers always encode
	return string(text)
}
