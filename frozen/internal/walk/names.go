package walk

import (
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
)

// A Singleton is an object that the user has given a name, by which a file can refer to it.
type Singleton struct {
	Name    string
	Type    reflect.Type // of the pointer
	Pointer unsafe.Pointer
}

var named struct {
	mu     sync.Mutex
	byName map[string]*Singleton
	latest map[uintptr]*Singleton

	// snapshot is a copy of latest for scans to read, or nil once that has changed.
	snapshot atomic.Pointer[map[uintptr]*Singleton]
}

// AddSingleton gives an object a name, or one more.
func AddSingleton(s Singleton) error {
	named.mu.Lock()
	defer named.mu.Unlock()
	if other := named.byName[s.Name]; other != nil && *other != s {
		return fmt.Errorf("%w: the name %q belongs to another singleton, a %v", memyard.ErrInvalidArgument, s.Name, other.Type)
	}
	if named.byName == nil {
		named.byName, named.latest = map[string]*Singleton{}, map[uintptr]*Singleton{}
	}
	named.byName[s.Name], named.latest[uintptr(s.Pointer)] = &s, &s
	named.snapshot.Store(nil)
	return nil
}

// SingletonNamed returns nil if no object has the name.
func SingletonNamed(name string) *Singleton {
	named.mu.Lock()
	defer named.mu.Unlock()
	return named.byName[name]
}

func names() map[uintptr]*Singleton {
	if snapshot := named.snapshot.Load(); snapshot != nil {
		return *snapshot
	}
	named.mu.Lock()
	defer named.mu.Unlock()
	snapshot := maps.Clone(named.latest)
	named.snapshot.Store(&snapshot)
	return snapshot
}
