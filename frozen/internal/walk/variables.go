package walk

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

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
	content := xunsafe.BytesOf(root, l.Size)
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
