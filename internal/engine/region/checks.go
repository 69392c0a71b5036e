package region

import (
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/registry"
)

// WithChecks returns p as it must be if debug, or else the process's settings, ask
// for every block to be checked. A policy that promises stale pointers their old
// contents stays as it is.
func (p Policy) WithChecks(debug memyard.Debug) Policy {
	if !p.NeverReuse && registry.Settings(debug).WithDefaults().ChecksAll() {
		p.NeverReuse, p.Scrub = true, true
	}
	return p
}

// scrub makes c useless to a stale pointer between two offsets. Poison would
// mislead the collector, so values with pointers are cleared.
func (c *chunk) scrub(off, end int) {
	if off >= end {
		return
	}
	if start := unsafe.Add(c.base, off); c.elements != nil {
		c.elements.clear(start, end-off)
	} else {
		sampler.Poison(unsafe.Slice((*byte)(start), end-off))
	}
}
