package bump

import (
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/internal/check/guard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// This file makes freed memory useless to a stale pointer, under Policy.Scrub.

const staleUse = "memyard: use of an arena's memory after its end; to keep it, copy it with strings.Clone, " +
	"bytes.Clone or frozen.Thaw, or in a request call httpmem.Abandon. It ended at\n"

// fencesChunks reports whether a raw chunk is made to fault once it is released. With a
// Backing, that is the Backing's business.
func (a *Arena) fencesChunks() bool {
	supply, ok := a.source.(*account.Supply)
	return a.policy.Scrub && ok && !supply.IsBacked()
}

// scrub spoils c between two offsets.
func (c *chunk) scrub(off, end int) {
	if off >= end {
		return
	}
	if start := unsafe.Add(c.base, off); c.elements != nil {
		scrubValues(c.elements, start, end-off)
	} else {
		sampler.Poison(unsafe.Slice((*byte)(start), end-off))
	}
}

// scrubValues clears values that hold pointers. The collector reads them, so they can be
// neither poisoned nor fenced. But a stale string would then pass for an empty one, so
// each that had text is pointed at a fenced page.
func scrubValues(e elements, start unsafe.Pointer, size int) {
	var texts []*string
	t := e.elementType()
	for _, part := range shape.Of(t) {
		if part.Type.Kind() != reflect.String {
			continue
		}
		for off := part.Offset; off < uintptr(size); off += t.Size() {
			if text := (*string)(unsafe.Add(start, off)); len(*text) > 0 {
				texts = append(texts, text)
			}
		}
	}
	lengths := make([]int, len(texts))
	for i, text := range texts {
		lengths[i] = min(len(*text), vmem.PageSize())
	}
	e.clear(start, size)
	if len(texts) == 0 {
		return
	}
	trap := guard.Fenceable(vmem.PageSize())
	sampler.Poison(trap)
	for i, text := range texts {
		*text = unsafe.String(&trap[0], lengths[i])
	}
	guard.Fence(trap, staleUse, registry.Here())
}
