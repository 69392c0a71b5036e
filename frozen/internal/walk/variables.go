package walk

import (
	"bytes"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An addressSet is a hash set with linear probing, in which 0 is an unused slot.
type addressSet struct {
	slots []uintptr
	shift uint8
}

func (s *addressSet) slotOf(address uintptr) *uintptr {
	for i := int(uint64(address) * 0x9e3779b97f4a7c15 >> s.shift); ; i = (i + 1) & (len(s.slots) - 1) {
		if slot := &s.slots[i]; *slot == address || *slot == 0 {
			return slot
		}
	}
}

func (s *addressSet) has(address uintptr) bool { return *s.slotOf(address) != 0 }

// readVariables fills the set with what package-level variables point to outside the program's
// own file, and with the named singletons. Variables may be set at any time, so every scan that
// needs them reads them afresh.
func (s *addressSet) readVariables(named map[uintptr]*Singleton) {
	for sizeBits := max(bits.Len(uint(len(s.slots)))-1, 10); !s.tryReading(sizeBits, named); sizeBits++ {
	}
}

func (s *addressSet) tryReading(sizeBits int, named map[uintptr]*Singleton) (hadRoom bool) {
	if s.shift = uint8(64 - sizeBits); len(s.slots) == 1<<sizeBits {
		clear(s.slots)
	} else {
		s.slots = make([]uintptr, 1<<sizeBits)
	}
	room := len(s.slots)/4 - len(named)
	if room < 0 {
		return false
	}
	for address := range named {
		*s.slotOf(address) = address
	}
	for _, slot := range xunsafe.VariableSlots() {
		if target := xunsafe.Peek(slot); target != 0 && !xunsafe.InProgram(target) {
			if room--; room < 0 {
				return false
			}
			*s.slotOf(target) = target
		}
	}
	return true
}

func isVariableSlot(address uintptr) bool {
	_, found := slices.BinarySearch(xunsafe.VariableSlots(), address)
	return found
}

// looksLikeSlice reports whether the variable with this pointer goes on with a length and a capacity.
func looksLikeSlice(slot uintptr) bool {
	lengthAt, capacityAt := slot+xunsafe.WordSize, slot+2*xunsafe.WordSize
	return xunsafe.IsPackageVariable(xunsafe.Pointer(capacityAt)) && !isVariableSlot(lengthAt) && !isVariableSlot(capacityAt) &&
		xunsafe.Peek(lengthAt) > 1 && xunsafe.Peek(lengthAt) <= xunsafe.Peek(capacityAt)
}

// variableCopiedTo returns the address of the package-level variable that was passed by value
// as the root, or 0. It is found by its bytes. Pointers alone are not enough to go by: they may
// as well be singletons whose variables lie side by side.
func variableCopiedTo(l *layout.Layout, root unsafe.Pointer) uintptr {
	content := image.BytesAt(root, l.Size)
	evidence := bytes.Clone(content)
	clearPointers(l, evidence)
	offsets := l.PointerFields()
	first := slices.IndexFunc(offsets, func(offset uintptr) bool { return *(*uintptr)(unsafe.Add(root, offset)) != 0 })
	if first < 0 || !slices.ContainsFunc(evidence, func(b byte) bool { return b != 0 }) {
		return 0
	}
	want, found := *(*uintptr)(unsafe.Add(root, offsets[first])), evidence
	for _, slot := range xunsafe.VariableSlots() {
		start := slot - offsets[first]
		if xunsafe.Peek(slot) == want && xunsafe.IsPackageVariable(xunsafe.Pointer(start)) &&
			xunsafe.IsPackageVariable(xunsafe.Pointer(start+l.Size-1)) {
			if xunsafe.CopyUnordered(xunsafe.Address(*xunsafe.Escaped(found)), start, l.Size); bytes.Equal(found, content) {
				return start
			}
		}
	}
	return 0
}

func clearPointers(l *layout.Layout, value []byte) {
	for i := range l.Ops {
		switch o := &l.Ops[i]; o.Kind {
		case layout.Pointer, layout.Interface:
			clear(value[o.Offset:][:o.Type.Size()])
		case layout.Array:
			for j := range uintptr(o.Count) {
				clearPointers(o.Elem, value[o.Offset+j*o.Elem.Size:])
			}
		}
	}
}
