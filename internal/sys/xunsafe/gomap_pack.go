package xunsafe

import (
	"reflect"
	"unsafe"
)

// A packed map is a small one that ends with its last used slot, where the next packed map
// starts. Its unused slots so overlap that map. No program can tell, by the source of
// internal/runtime/maps in the releases that gomap_known.go allows:
//
//   - Lookups, iteration, deleting and growing test a slot's control byte before they
//     read its key or element.
//   - maps.Clone copies the whole group, and the collector then takes the words of unused
//     slots for pointers. It ignores a word that lies in no Go memory. Every word of a packed
//     map is such a word or a valid pointer: a count below 8, a seed whose top bits are 10,
//     zeros, a control word whose top byte is 0x80 because the last slot is unused, and
//     lengths of keys below 64 KiB, where nothing is ever mapped. On a 32-bit CPU the seed
//     and the control word could be addresses, so nothing is packed there. A clone may so keep
//     its image alive, as the elements that it shares with it do.
//   - An assignment to a clone takes an unused slot without clearing it, and then stores
//     the whole element. Only a compound assignment such as += reads it first, and
//     interfaces, pointers and maps have none.

// PackedPadding is how many zero bytes must follow the last packed map.
const PackedPadding = GroupSlots * 4 * WordSize

func canPack(t reflect.Type) bool {
	elem := t.Elem().Kind()
	return WordSize == 8 && t.Key().Kind() == reflect.String && (elem == reflect.Interface || elem == reflect.Pointer || elem == reflect.Map)
}

// PackedSize returns the bytes that Build needs for these entries if the map is packed, or 0
// if it cannot be.
func (l *MapLayout) PackedSize(e *Entries) uintptr {
	n := len(e.Hashes)
	if !l.canPack || n == 0 || n >= GroupSlots {
		return 0
	}
	for i := range n {
		if len(*(*string)(e.Keys.At(i))) >= 64<<10 {
			return 0
		}
	}
	return mapHeaderSize + unsafe.Sizeof(uint64(0)) + uintptr(n)*l.Key.Stride
}
