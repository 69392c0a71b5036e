package xunsafe

import (
	"iter"
	"math/bits"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A built-in map is a header, a directory indexed by the top bits of the hash, and
// tables of groups. A group is a control word and eight slots; each byte of the word
// is 7 bits of its slot's hash, or has its top bit set if the slot is not in use. A
// map of up to eight entries may be one group with no directory. Reading a map
// writes nothing, so one may lie in read-only memory.
type (
	mapHeader struct {
		used                     uint64
		seed                     uintptr
		directory                uintptr // or the one group, if tables is 0
		tables                   int
		globalDepth, globalShift uint8
		_                        [2]uint8 // being written; may have tombstones
		_                        uint64   // times cleared
	}
	mapTable struct {
		used, capacity, growthLeft uint16
		localDepth                 uint8
		index                      int // its first place in the directory
		groups                     uintptr
		groupMask                  uint64
	}
	// typeDescriptor is abi.Type, and mapDescriptor the start of abi.MapType. They are
	// the same in both releases.
	typeDescriptor struct {
		_     [2]uintptr
		_     [2]uint32
		equal func(a, b unsafe.Pointer) bool
		_     uintptr
		_     [2]int32
	}
	mapDescriptor struct {
		_          typeDescriptor
		key        *typeDescriptor
		_          unsafe.Pointer // the type of an element
		group      unsafe.Pointer
		hash       func(key unsafe.Pointer, seed uintptr) uintptr
		groupBytes uintptr
	}
)

const (
	// GroupSlots is the most entries of a map that needs no table.
	GroupSlots = 8

	mostTableSlots = 1024
	unusedSlots    = 0x8080808080808080
)

// A MapLayout reads and builds the built-in maps of one type.
type MapLayout struct {
	Key, Elem Column
	groupSize uintptr
	hash      func(key unsafe.Pointer, seed uintptr) uintptr
	equal     func(a, b unsafe.Pointer) bool
	canPack   bool

	group      reflect.Type
	blockTypes [blockSizes]atomic.Pointer[reflect.Type] // see BlockType
}

// A Column says where the keys, or the elements, lie in a group.
type Column struct {
	Offset, Stride uintptr
	IsIndirect     bool    // a slot holds the address of a value too large for it
	size           uintptr // of a value, wherever it lies
}

// KnowsMaps reports whether this release's maps are laid out as described here.
func KnowsMaps() bool { return mapLayoutWasRead && mapsPassTheirCheck() }

var mapsPassTheirCheck = sync.OnceValue(checkMapLayout)

// MapLayoutOf returns the layout of a map type. It needs [KnowsMaps]. The offsets
// come from the runtime's own type for a group, since GOEXPERIMENT can change them.
func MapLayoutOf(t reflect.Type) *MapLayout {
	descriptor := (*mapDescriptor)((*Interface)(unsafe.Pointer(&t)).Data)
	var aGroup any
	(*Interface)(unsafe.Pointer(&aGroup)).Type = descriptor.group
	group := reflect.TypeOf(aGroup)

	column := func(offset, stride uintptr, stored, declared reflect.Type) Column {
		return Column{offset, stride, stored.Size() != declared.Size(), declared.Size()}
	}
	l := &MapLayout{group: group, groupSize: descriptor.groupBytes, hash: descriptor.hash, equal: descriptor.key.equal}
	if first := group.Field(1); group.NumField() == 2 { // slots of a key and an element
		slot := first.Type.Elem()
		l.Key = column(first.Offset, slot.Size(), slot.Field(0).Type, t.Key())
		l.Elem = column(first.Offset+slot.Field(1).Offset, slot.Size(), slot.Field(1).Type, t.Elem())
		l.canPack = canPack(t)
	} else { // all keys, then all elements
		key, elem := first.Type.Elem(), group.Field(2).Type.Elem()
		l.Key = column(first.Offset, key.Size(), key, t.Key())
		l.Elem = column(group.Field(2).Offset, elem.Size(), elem, t.Elem())
	}
	return l
}

// MapLen returns the length of the map m, which is not nil.
func MapLen(m unsafe.Pointer) int { return int((*mapHeader)(m).used) }

// MapParts returns the number of parts of m, which can be read independently.
func MapParts(m unsafe.Pointer) int { return max((*mapHeader)(m).tables, 1) }

func (h *mapHeader) part(part int) (groups uintptr, count int) {
	if h.used == 0 {
		return 0, 0
	}
	if h.tables == 0 {
		return h.directory, 1
	}
	if t := h.table(uintptr(part)); t.index == part {
		return t.groups, int(t.groupMask) + 1
	}
	return 0, 0 // an earlier place in the directory has the same table
}

func (h *mapHeader) table(index uintptr) *mapTable {
	return *(**mapTable)(Pointer(h.directory + index*WordSize))
}

// A MapSlot is the address of a group, times GroupSlots, plus the number of a slot in it.
type MapSlot uint64

// Slots yields those that are in use in one part of m.
func (l *MapLayout) Slots(m unsafe.Pointer, part int) iter.Seq[MapSlot] {
	return func(yield func(MapSlot) bool) {
		group, count := (*mapHeader)(m).part(part)
		for ; count > 0; count, group = count-1, group+l.groupSize {
			for used := ^*control(group) & unusedSlots; used != 0; used &= used - 1 {
				if !yield(MapSlot(group)*GroupSlots + MapSlot(firstSlot(used))) {
					return
				}
			}
		}
	}
}

// Entry returns the addresses of the key and the element in a slot.
func (l *MapLayout) Entry(s MapSlot) (key, elem unsafe.Pointer) {
	group, slot := uintptr(s/GroupSlots), uintptr(s%GroupSlots)
	return l.Key.value(group, slot), l.Elem.value(group, slot)
}

// Adjacent returns the bytes of m's entries if each key is followed by its element, and that by
// the next key, without a gap. That holds for most small maps. For any other it returns nil.
func (l *MapLayout) Adjacent(m unsafe.Pointer) []byte {
	h, stride := (*mapHeader)(m), l.Key.size+l.Elem.size
	if h.used == 0 || h.tables != 0 || l.Key.IsIndirect || l.Elem.IsIndirect || l.Key.Stride != stride || l.Elem.Offset != l.Key.Offset+l.Key.size ||
		*control(h.directory)&unusedSlots != unusedSlots<<(8*h.used) {
		return nil
	}
	return BytesAt(h.directory+l.Key.Offset, int(h.used)*int(stride))
}

func control(group uintptr) *uint64 { return (*uint64)(Pointer(group)) }

func firstSlot(topBits uint64) uintptr { return uintptr(bits.TrailingZeros64(topBits)) / 8 }

func (c *Column) value(group, slot uintptr) unsafe.Pointer {
	p := Pointer(group + c.Offset + slot*c.Stride)
	if c.IsIndirect {
		return *(*unsafe.Pointer)(p)
	}
	return p
}

// hashBits is the width of the runtime's hashes.
func hashBits() uint8 {
	if runtime.GOARCH == "wasm" {
		return 32
	}
	return uint8(8 * WordSize)
}
