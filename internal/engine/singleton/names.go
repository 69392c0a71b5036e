package singleton

import (
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
)

// A Named is an object that the user has given a name, by which a file can refer to it.
type Named struct {
	Name    string
	Type    reflect.Type // of the pointer
	Pointer unsafe.Pointer
}

var named struct {
	mu     sync.Mutex
	byName map[string]*Named
	latest map[uintptr]*Named

	// snapshot is a copy of latest for scans to read, or nil once that has changed.
	snapshot atomic.Pointer[map[uintptr]*Named]
}

// Name gives an object a name, or one more.
func Name(s Named) error {
	err := addName(s)
	if err == nil {
		add(uintptr(s.Pointer))
	}
	return err
}

func addName(s Named) error {
	named.mu.Lock()
	defer named.mu.Unlock()
	if other := named.byName[s.Name]; other != nil && *other != s {
		return fmt.Errorf("%w: the name %q belongs to another singleton, a %v", memyard.ErrInvalidArgument, s.Name, other.Type)
	}
	if named.byName == nil {
		named.byName, named.latest = map[string]*Named{}, map[uintptr]*Named{}
	}
	named.byName[s.Name], named.latest[uintptr(s.Pointer)] = &s, &s
	named.snapshot.Store(nil)
	return nil
}

// ByName returns nil if no object has the name.
func ByName(name string) *Named {
	named.mu.Lock()
	defer named.mu.Unlock()
	return named.byName[name]
}

// ByAddress returns the latest name of each object. The map must not be changed.
func ByAddress() map[uintptr]*Named {
	if snapshot := named.snapshot.Load(); snapshot != nil {
		return *snapshot
	}
	named.mu.Lock()
	defer named.mu.Unlock()
	snapshot := maps.Clone(named.latest)
	named.snapshot.Store(&snapshot)
	return snapshot
}
