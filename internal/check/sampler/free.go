package sampler

import (
	"fmt"
	"strings"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/guard"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Free frees the block at addr, for an allocator that frees whole blocks. If known
// is false, the Sampler has no record there and nothing has changed.
//
//go:norace
func (w *Sampler) Free(from Source, addr uintptr) (known bool, err error) {
	w.lock()
	r := w.records.at(addr)
	switch {
	case r == nil || r.checked == nil && r.addr != addr:
		return w.unlockUnrecorded(addr)
	case r.checked == nil:
		size := r.size
		w.records.remove(r)
		w.unlock()
		return true, from.FreeWatched(xunsafe.BytesAt(addr, size))
	case r.addr != addr || r.freed != nil:
		return true, w.unlockAndRefuse(r.addr != addr, r.checked, r.freed)
	default:
		w.freePiece(from, r, registry.Here())
	}
	return true, nil
}

// FreePart frees any range of a checked block. For other memory it does nothing
// and reports that it is not known: the allocator frees that and calls Forget.
//
//go:norace
func (w *Sampler) FreePart(from Source, b []byte) (known bool, err error) {
	start := xunsafe.Address(b)
	end := start + uintptr(len(b))
	w.lock()
	r := w.records.at(start)
	switch {
	case r == nil || r.checked == nil:
		return w.unlockUnrecorded(start)
	case r.freed != nil || end > r.checked.end():
		return true, w.unlockAndRefuse(r.freed == nil, r.checked, r.freed)
	case end > r.end(): // what follows a live piece is always a freed one
		return true, w.unlockAndRefuse(false, r.checked, w.records.at(r.end()).freed)
	}
	w.freePiece(from, w.records.isolate(r, start, end), registry.Here())
	return true, nil
}

// LivePiece returns the bounds of the live range around addr, if addr lies in a
// checked block. Its size is 0 if the byte at addr is free.
//
//go:norace
func (w *Sampler) LivePiece(addr uintptr) (start uintptr, size int, checked bool) {
	if !w.HasRecords() {
		return 0, 0, false
	}
	w.lock()
	defer w.unlock()
	r := w.records.at(addr)
	if r == nil || r.checked == nil {
		return 0, 0, w.freedGuard(addr) != nil
	}
	if r.freed != nil {
		return 0, 0, true
	}
	return r.addr, r.size, true
}

// IsGuarded reports whether addr lies among the guarded blocks of any allocator.
func IsGuarded(addr uintptr) bool {
	xunsafe.HideSync()
	inside := guard.Contains(addr)
	xunsafe.ShowSync()
	return inside
}

//go:norace
func (w *Sampler) freedGuard(addr uintptr) *guard.Block {
	if g := guard.Lookup(addr); g != nil && g.Owner == w.owner && g.Freed != nil {
		return g
	}
	return nil
}

// unlockUnrecorded ends a free of an address with no record. That is a double free
// if package guard still remembers a block there.
//
//go:norace
func (w *Sampler) unlockUnrecorded(addr uintptr) (known bool, err error) {
	g := w.freedGuard(addr)
	if g == nil {
		w.unlock()
		return false, nil
	}
	return true, w.unlockAndRefuse(false, &checkedBlock{addr: g.Addr, size: g.Size, allocated: g.Allocated}, g.Freed)
}

//go:norace
func (w *Sampler) unlockAndRefuse(misplaced bool, b *checkedBlock, freed *registry.Site) error {
	w.unlock()
	history := w.history(b.addr, b.size, b.allocated, freed)
	if misplaced {
		return fmt.Errorf("%w: the slice does not match %s", memyard.ErrInvalidFree, history)
	}
	return fmt.Errorf("%w of %s\nand freed again at\n%s", memyard.ErrDoubleFree, history, registry.Here())
}

//go:norace
func (w *Sampler) history(addr uintptr, size int, allocated, freed *registry.Site) string {
	text := fmt.Sprintf("the %d-byte block at %#x of %s, allocated at\n%s", size, addr, w.owner.Label(), allocated)
	if freed != nil {
		text += "and freed at\n" + freed.String()
	}
	return strings.TrimSuffix(text, "\n")
}
