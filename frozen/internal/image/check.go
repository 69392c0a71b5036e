package image

import (
	"fmt"
	"runtime"
	"sync"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An imageSampler shows an image in the profile. In a checking mode it also looks for
// pointers that the program has stored in the writable area, after every collection
// and at the end of a test run.
type imageSampler struct {
	*sampler.Sampler
	label      string
	start, end uintptr

	mu    sync.Mutex
	block weak.Pointer[byte]
	slots []watchedSlot
}

// A watchedSlot is a pointer in the writable area, and what it was last seen to hold.
type watchedSlot struct {
	addr, value uintptr
	field       *pointerField
}

type pointerField struct {
	layout *layout.Layout
	offset uintptr
}

// Attach also keeps the label for reports.
func (s *imageSampler) Attach(owner *registry.Owner) {
	s.label = owner.Label()
	s.Sampler.Attach(owner)
}

// show puts a value in the profile, as if all its bytes lay at one address.
func (s *imageSampler) show(start uintptr, size uint64) {
	s.start = start
	s.NoteChunk(xunsafe.UncheckedBytesAt(start, int(size)))
}

func (s *imageSampler) watch(block []byte, b *Builder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.show(xunsafe.Address(block), uint64(len(block))+b.text.size)
	s.end = s.start + uintptr(len(block))
	if b.IsRehearsal {
		return
	}
	fieldsOf := map[*layout.Layout][]pointerField{}
	for _, r := range b.Records {
		fields, ok := fieldsOf[r.Layout]
		if !ok {
			for _, offset := range r.Layout.PointerFields() {
				fields = append(fields, pointerField{r.Layout, offset})
			}
			fieldsOf[r.Layout] = fields
		}
		for value := r.Start; len(fields) > 0 && value < r.Start+r.Size; value += r.Layout.Size {
			for i := range fields {
				addr := value + fields[i].offset
				s.slots = append(s.slots, watchedSlot{addr, xunsafe.Peek(addr), &fields[i]})
			}
		}
	}
	if len(s.slots) > 0 {
		s.block = weak.Make(&block[0])
		s.verifyAfterCollection()
	}
}

// verifyAfterCollection hangs the next check on an object that is garbage already.
func (s *imageSampler) verifyAfterCollection() {
	runtime.AddCleanup(new([2]*byte), func(s *imageSampler) {
		if s.verify() {
			s.verifyAfterCollection()
		}
	}, s)
}

// Verify is called by memtest.
func (s *imageSampler) Verify() { s.verify() }

// verify reports each stored pointer once, and returns whether the image is still live.
func (s *imageSampler) verify() bool {
	s.mu.Lock()
	block := s.block.Value()
	var stored map[*pointerField]bool
	if block != nil {
		stored = s.findStores()
	}
	s.mu.Unlock()
	runtime.KeepAlive(block)
	for field := range stored {
		path, name := field.layout.FieldAt(field.offset)
		s.Report(fmt.Errorf("%w: a pointer was stored in %s of %s, where the collector cannot see it and may free its target. "+
			"Change a copy from Thaw, or add %s to Options.Rules",
			memyard.ErrCorruption, path, s.label, layout.Mutable.For(name)))
	}
	return block != nil
}

// findStores allows nil and pointers into the image itself, which hide nothing.
func (s *imageSampler) findStores() map[*pointerField]bool {
	stored := map[*pointerField]bool{}
	for i := range s.slots {
		slot := &s.slots[i]
		now := xunsafe.Peek(slot.addr)
		if now != slot.value && now != 0 && (now < s.start || now >= s.end) {
			stored[slot.field] = true
		}
		slot.value = now
	}
	return stored
}

// forget takes the image out of the profile.
func (s *imageSampler) forget() { s.Drop(s.start) }
