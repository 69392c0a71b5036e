package intern

import (
	"unsafe"

	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/singleton"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// singletons is what one call has learnt of them. Each field is nil until it is needed.
type singletons struct {
	targets    *singleton.Targets
	keptByThaw map[uintptr]bool
}

// isSingleton reports whether a pointer's target has a name, or is in a package-level variable, or
// one points to it. Nothing tells when a variable is set, so each call reads them all anew.
func (w *walker) isSingleton(o *layout.Op, target unsafe.Pointer) bool {
	switch {
	case singleton.ByAddress()[uintptr(target)] != nil:
		return true
	case o.IsPlain:
		return false
	case xunsafe.IsPackageVariable(target):
		return true
	case o.IsDeepCopied: // its holder's own method copies it, so its address means nothing
		return false
	}
	if w.targets == nil {
		w.targets = singleton.Refresh()
	}
	return w.targets.IsHeld(uintptr(target)) && (!w.isCloning || w.staysInClone(target))
}

// staysInClone is false for a part of a result, which other values share whatever points to it.
// If the result has been frozen, its stamps are gone and only package frozen can tell.
func (w *walker) staysInClone(target unsafe.Pointer) bool {
	if _, isStamped := stampOf(target); isStamped {
		return false
	}
	isKept, isKnown := w.keptByThaw[uintptr(target)]
	if !isKnown {
		if w.keptByThaw == nil {
			w.keptByThaw = map[uintptr]bool{}
		}
		firstByte := (*int8)(target)
		isKept = frozen.Thaw([]*int8{firstByte})[0] == firstByte
		w.keptByThaw[uintptr(target)] = isKept
	}
	return isKept
}
