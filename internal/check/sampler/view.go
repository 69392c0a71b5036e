package sampler

import (
	"github.com/memyard/memyard/internal/check/guard"
	"github.com/memyard/memyard/internal/owner/registry"
)

// A fence costs system calls. An owner's first viewsAtFirst views all get one, and after
// that one in laterViewEvery.
const (
	viewsAtFirst   = 1 << 12
	laterViewEvery = 64
)

// A View is bytes that an owner lends to a callback, or to one turn of a loop, while
// every block is checked. They are usually a copy, on which any use after End faults.
type View struct {
	Bytes  []byte
	isCopy bool
}

// View returns the view to lend in place of b.
func (w *Sampler) View(b []byte) View {
	if len(b) == 0 || !w.isViewDue() {
		return View{Bytes: b}
	}
	v := View{guard.Fenceable(len(b)), true}
	copy(v.Bytes, b)
	return v
}

//go:norace
func (w *Sampler) isViewDue() bool {
	w.lock()
	defer w.unlock()
	w.views++
	return w.views <= viewsAtFirst || w.views%laterViewEvery == 0
}

// End ends the loan.
func (v View) End() {
	if v.isCopy {
		guard.Fence(v.Bytes, "memyard: use of a view or record after its callback or its turn of the loop; "+
			"to keep it, copy it with bytes.Clone. It was lent at\n", registry.Here())
	}
}
