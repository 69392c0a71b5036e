package slotmap

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// indexLimit is above every index.
const indexLimit = 1 << 31

// chunkShift gives a chunk the most slots, a power of two, that fit in 64 KiB, or
// else one. The compiler makes it a constant.
func chunkShift[T any]() uint32 {
	return uint32(bits.Len(uint(1 << 15 / unsafe.Sizeof(slot[T]{}))))
}

func chunkSlots[T any]() uint32 { return 1 << chunkShift[T]() }

func chunkBytes[T any]() int { return int(unsafe.Sizeof(slot[T]{})) << chunkShift[T]() }

func slotIn[T any](chunk unsafe.Pointer, index uint32) *slot[T] {
	return (*slot[T])(unsafe.Add(chunk, uintptr(index&(1<<chunkShift[T]()-1))*unsafe.Sizeof(slot[T]{})))
}

// chunkOf returns nil if the chunk is missing.
func (m *Map[T]) chunkOf(index uint32) unsafe.Pointer { return m.chunks[index>>chunkShift[T]()] }

// slot returns a slot whose chunk exists.
func (m *Map[T]) slot(index uint32) *slot[T] {
	return slotIn[T](m.chunks[index>>chunkShift[T]()], index)
}

func (m *Map[T]) slotsOf(number int) []slot[T] {
	return unsafe.Slice((*slot[T])(m.chunks[number]), chunkSlots[T]())
}

// newKey returns a random key with two bits fixed. The top bit of the index is
// set, so that the zero handle names no slot. The low bit of the generation is
// clear, so that no map's handle names a free slot, whose generation is even.
func newKey() uint64 { return rand.Uint64()&^(1<<32) | indexLimit }

// grow is called when there is no candidate. It remakes the lowest missing chunk, or else
// moves the end up by a chunk.
func (m *Map[T]) grow() error {
	if m.closed {
		return account.ErrUsedAfterClose
	}
	if m.key == 0 {
		m.self, m.key = m, newKey()
	}
	if last := len(m.missing) - 1; last >= 0 {
		number := int(m.missing[last])
		if err := m.acquireChunk(number); err != nil {
			return err
		}
		m.missing = m.missing[:last]
		m.listFreeSlots(number)
		return nil
	}
	if m.end >= indexLimit-chunkSlots[T]() {
		return fmt.Errorf("%w: all %d slots are taken", memyard.ErrOutOfMemory, m.end)
	}
	number := int(m.end >> chunkShift[T]())
	if number == len(m.chunks) {
		m.chunks, m.floors = append(m.chunks, nil), append(m.floors, 0)
	}
	if m.chunks[number] == nil {
		if m.floors[number] == spent {
			m.top += chunkSlots[T]()
			m.vacant += chunkSlots[T]()
		} else if err := m.acquireChunk(number); err != nil {
			return err
		}
	}
	m.end += chunkSlots[T]()
	m.topChunk = m.chunks[number]
	return nil
}

func (m *Map[T]) acquireChunk(number int) (err error) {
	if xunsafe.HasPointers[T]() {
		if err = m.supply.ChargeGo(chunkBytes[T](), account.Zeroed); err == nil {
			m.chunks[number] = unsafe.Pointer(unsafe.SliceData(make([]slot[T], chunkSlots[T]())))
		}
	} else {
		var b []byte
		b, err = m.supply.Bytes(chunkBytes[T](), account.Zeroed)
		m.chunks[number] = unsafe.Pointer(unsafe.SliceData(b))
	}
	if err != nil {
		return err
	}
	m.held++
	if floor := m.floors[number]; floor != 0 {
		slots := m.slotsOf(number)
		for i := range slots {
			slots[i].generation = floor
		}
	}
	return nil
}

func (m *Map[T]) releaseChunk(number int) {
	if chunk := m.chunks[number]; chunk != nil {
		m.chunks[number] = nil
		m.held--
		m.supply.Release(chunk, chunkBytes[T]())
	}
}

// belowTop returns those of a chunk's slots that lie below the top.
func (m *Map[T]) belowTop(number int) []slot[T] {
	first := uint32(number) << chunkShift[T]()
	return m.slotsOf(number)[:min(max(m.top, first)-first, chunkSlots[T]())]
}

// listFreeSlots puts a chunk's free slots before the others, lowest first.
func (m *Map[T]) listFreeSlots(number int) {
	slots := m.belowTop(number)
	for i := range slices.Backward(slots) {
		if s := &slots[i]; !s.isOccupied() && s.generation != spent {
			s.nextFree, m.free = m.free, uint32(number)<<chunkShift[T]()+uint32(i)+1
		}
	}
}

// Trim gives back every chunk that has no object in it. No object moves and no handle
// changes its meaning. New then takes the lowest free slots first, so that objects gather
// in few chunks. Trim takes time in proportion to the memory held.
func (m *Map[T]) Trim() {
	objects := uint32(m.Len())
	m.free, m.missing = 0, m.missing[:0]
	var end uint32 // of the highest chunk that stays
	for number := range slices.Backward(m.chunks) {
		if m.chunks[number] != nil && m.isEmpty(number) {
			m.floors[number] = m.floorOf(number)
			m.releaseChunk(number)
		}
		if m.chunks[number] != nil {
			end = max(end, uint32(number+1)<<chunkShift[T]())
			m.listFreeSlots(number)
		} else if end > 0 && m.floors[number] != spent {
			m.missing = append(m.missing, uint32(number))
		}
	}
	m.top, m.end = min(m.top, end), end
	m.vacant = m.top - objects
	if m.topChunk = nil; m.top != m.end {
		m.topChunk = m.chunkOf(m.top)
	}
}

// clearObjects zeroes the object of every occupied slot.
func (m *Map[T]) clearObjects() {
	for number := 0; uint32(number)<<chunkShift[T]() < m.top; number++ {
		if m.chunks[number] == nil {
			continue
		}
		slots := m.belowTop(number)
		for i := range slots {
			if slots[i].isOccupied() {
				setZero(&slots[i].value)
			}
		}
	}
}

func (m *Map[T]) isEmpty(number int) bool {
	slots := m.belowTop(number)
	for i := range slots {
		if slots[i].isOccupied() {
			return false
		}
	}
	return true
}

// floorOf returns the least even generation that no slot of a chunk has passed.
func (m *Map[T]) floorOf(number int) (floor uint32) {
	slots := m.slotsOf(number)
	for i := range slots {
		floor = max(floor, slots[i].next()-1)
	}
	return floor
}
