package frozen

import (
	"sync"
	"unsafe"
)

// A boxSet has the larger boxes that a scan met. A box is the memory in which an
// interface keeps its value. Nothing else can point into one, but the runtime lets
// equal bytes serve as boxes of several types. So boxes are told apart by address and
// type, and stay out of the marks.
type boxSet [16]struct {
	mu    sync.Mutex
	boxes map[boxKey]*box
}

type boxKey struct {
	addr   uintptr
	layout uint32
}

type box struct {
	copyAt   place
	isShared bool
}

// add reports whether the box at p is new.
func (s *boxSet) add(p unsafe.Pointer, l *layout) bool {
	shard, key := &s[shardOf(p)], boxKey{uintptr(p), l.id}
	shard.mu.Lock()
	defer shard.mu.Unlock()
	if b := shard.boxes[key]; b != nil {
		b.isShared = true
		return false
	}
	if shard.boxes == nil {
		shard.boxes = map[boxKey]*box{}
	}
	shard.boxes[key] = new(box)
	return true
}

// find may be called once the scan is over.
func (s *boxSet) find(p unsafe.Pointer, l *layout) *box {
	b := s[shardOf(p)].boxes[boxKey{uintptr(p), l.id}]
	if b == nil {
		failChanged()
	}
	return b
}

func shardOf(p unsafe.Pointer) uint32 { return uint32(uintptr(p)>>13) * 0x9e3779b1 >> 28 }
