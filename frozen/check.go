package frozen

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/shape"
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

// writableValues are count values in the writable area.
type writableValues struct {
	layout *layout
	addr   uintptr
	count  uintptr
}

// A watchedSlot is a pointer in the writable area, and what it was last seen to hold.
type watchedSlot struct {
	addr, value uintptr
	field       *pointerField
}

type pointerField struct {
	offset uintptr
	path   string
}

// Attach also tells memtest that an image which is still live is no leak.
func (s *imageSampler) Attach(owner *registry.Owner) {
	owner.IsCollected, s.label = true, owner.Label()
	s.Sampler.Attach(owner)
}

func (s *imageSampler) watch(m *image, builders []*builder) {
	s.NoteChunk(m.block)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.start = xunsafe.Address(m.block)
	s.end = s.start + uintptr(len(m.block))
	fieldsOf := map[*layout][]pointerField{}
	for _, b := range builders {
		for _, v := range b.writableValues {
			fields, ok := fieldsOf[v.layout]
			if !ok {
				fields = appendPointerFields(nil, v.layout.typ, 0, v.layout.path)
				fieldsOf[v.layout] = fields
			}
			for i := range v.count {
				for j := range fields {
					addr := v.addr + i*v.layout.size + fields[j].offset
					s.slots = append(s.slots, watchedSlot{addr, *(*uintptr)(xunsafe.Pointer(addr)), &fields[j]})
				}
			}
		}
	}
	if len(s.slots) > 0 {
		s.block = weak.Make(&m.block[0])
		s.verifyAfterCollection()
	}
}

// appendPointerFields goes by the type and not its layout, so that it covers dropped fields too.
func appendPointerFields(fields []pointerField, t reflect.Type, offset uintptr, path string) []pointerField {
	shape.Of(t).Walk(func(part shape.Part) bool {
		switch at := offset + part.Offset; {
		case !part.HasPointers || isMessageState(part.Type):
		case part.Type.Kind() == reflect.Struct:
			return true
		case part.Type.Kind() == reflect.Array:
			for i, elem := 0, part.Type.Elem(); i < part.Type.Len(); i++ {
				fields = appendPointerFields(fields, elem, at+uintptr(i)*elem.Size(), fmt.Sprintf("%s%s[%d]", path, part.Path, i))
			}
		case part.Type.Kind() == reflect.Interface:
			fields = append(fields, pointerField{at + xunsafe.WordSize, path + part.Path})
		default:
			fields = append(fields, pointerField{at, path + part.Path})
		}
		return false
	})
	return fields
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
		s.Report(fmt.Errorf("%w: a pointer was stored in %s of %s, where the collector cannot see it and may free its target. "+
			"Only numbers and locks may change in a frozen value; keep the pointer elsewhere, or change a copy from Thaw",
			memyard.ErrCorruption, field.path, s.label))
	}
	return block != nil
}

// findStores allows nil and pointers into the image itself, which hide nothing. It
// reads beside the program's stores on purpose.
//
//go:norace
func (s *imageSampler) findStores() map[*pointerField]bool {
	stored := map[*pointerField]bool{}
	for i := range s.slots {
		slot := &s.slots[i]
		now := *(*uintptr)(xunsafe.Pointer(slot.addr))
		if now != slot.value && now != 0 && (now < s.start || now >= s.end) {
			stored[slot.field] = true
		}
		slot.value = now
	}
	return stored
}

// forget takes the image out of the profile.
func (s *imageSampler) forget() { s.Drop(s.start) }
