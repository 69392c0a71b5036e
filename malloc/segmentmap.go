package malloc

import "sync/atomic"

// segmentMap leads from any address to the segment that holds it, for all heaps.
// It uses the low 48 bits of an address, in which all mappings differ on every
// supported OS. A foreign address may differ only above those, so a hit must still
// be checked against the segment's base.
var segmentMap [1 << segmentMapBits]atomic.Pointer[segmentMapLeaf]

const segmentMapBits = (48 - segmentShift) / 2

type segmentMapLeaf [1 << segmentMapBits]atomic.Pointer[segment]

// unmapped stands where a segment once was.
var unmapped segment

func leafOf(addr uintptr) *atomic.Pointer[segmentMapLeaf] {
	return &segmentMap[uint64(addr)>>(segmentShift+segmentMapBits)%(1<<segmentMapBits)]
}

func (l *segmentMapLeaf) entry(addr uintptr) *atomic.Pointer[segment] {
	return &l[addr>>segmentShift%(1<<segmentMapBits)]
}

// segmentOf returns nil for an address that no heap ever mapped.
func segmentOf(addr uintptr) *segment {
	if leaf := leafOf(addr).Load(); leaf != nil {
		return leaf.entry(addr).Load()
	}
	return nil
}

func setSegment(base uintptr, size int, seg *segment) {
	for offset := 0; offset < size; offset += segmentSize {
		addr := base + uintptr(offset)
		leaf := leafOf(addr)
		if leaf.Load() == nil {
			leaf.CompareAndSwap(nil, new(segmentMapLeaf))
		}
		leaf.Load().entry(addr).Store(seg)
	}
}
