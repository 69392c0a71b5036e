package intern

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"unsafe"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A watcher finds the parts that a program has changed, in a checking mode. It hashes each again
// after every collection and at the end of a test run, for as long as the part lives.
type watcher struct {
	settings   registry.Settings
	isAlwaysOn bool

	mu    sync.Mutex
	parts []watchedPart
	owner *registry.Owner // set while there are parts
}

type watchedPart struct {
	data   weak.Pointer[byte]
	layout *layout.Layout
	size   uintptr
	path   string
	hash   uint64
}

func newWatcher(d memyard.Debug) *watcher {
	return &watcher{settings: registry.Settings(d), isAlwaysOn: registry.Settings(d).WithDefaults().ChecksAll()}
}

// isOn asks each time, because a table in a package-level variable is older than memtest.Main's settings.
func (w *watcher) isOn() bool {
	registry.NoteUse()
	return w.isAlwaysOn || w.settings.GuardEvery == 0 && registry.ChecksAllByDefault()
}

func (w *watcher) watch(p *part) {
	data := xunsafe.Pointer(p.result)
	watched := watchedPart{data: weak.Make((*byte)(data)), layout: p.layout, size: p.size(), path: p.via.Path}
	watched.hash = watched.hashOf(data)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.parts = append(w.parts, watched); w.owner == nil {
		w.owner = &registry.Owner{
			Kind: "intern.Table", IsCollected: true, Verify: func() { w.report(w.findChanges()) },
			Stats: func() registry.Stats { return registry.Stats{} }, Holdings: func() []registry.Holding { return nil },
		}
		registry.Register(w.owner)
		w.verifyAfterCollection()
	}
}

func (p *watchedPart) hashOf(data unsafe.Pointer) (hash uint64) {
	l := p.layout
	if l.Role != layout.OfMap {
		return equal.Hash(xunsafe.BytesOf(data, p.size))
	}
	l.EachEntry(data, func(key, elem unsafe.Pointer) {
		hash += equal.Mix(equal.Hash(xunsafe.BytesOf(key, l.Key.Size)), equal.Hash(xunsafe.BytesOf(elem, l.Elem.Size)))
	})
	return hash
}

// verifyAfterCollection hangs the next check on an object that is garbage already.
func (w *watcher) verifyAfterCollection() {
	runtime.AddCleanup(new([2]*byte), func(w *watcher) {
		if paths := w.findChanges(); len(paths) > 0 {
			registry.FromCleanup(func() { w.report(paths) })
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.parts) > 0 {
			w.verifyAfterCollection()
			return
		}
		registry.Unregister(w.owner, registry.Stats{})
		w.owner = nil
	}, w)
}

// findChanges stops watching the parts that are dead or have changed, and returns the paths of the latter.
func (w *watcher) findChanges() (paths []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.parts = slices.DeleteFunc(w.parts, func(p watchedPart) bool {
		data := p.data.Value()
		hasChanged := data != nil && p.hashOf(unsafe.Pointer(data)) != p.hash
		if runtime.KeepAlive(data); hasChanged && !slices.Contains(paths, p.path) {
			paths = append(paths, p.path)
		}
		return data == nil || hasChanged
	})
	return paths
}

func (w *watcher) report(paths []string) {
	for _, path := range paths {
		registry.ReportTo(w.settings.WithDefaults().Report, fmt.Errorf("%w: what %s refers to has changed since it was interned, "+
			"and other values may share it. Change a copy from intern.Clone", memyard.ErrCorruption, path))
	}
}
