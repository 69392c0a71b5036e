package grpcmem

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Buffers of Go memory are pooled in classes, so that at most a ninth of one is wasted.
const (
	classBits     = 3 // eight classes to each doubling
	largestPooled = 1 << 30
)

// idleBuffers holds the first byte of each idle buffer, by class. The collector takes
// those that stay idle, and those that never come back.
var idleBuffers [30 << classBits]sync.Pool

// classOf returns the class and the capacity for a length above maxUnpooled.
func classOf(length int) (class, capacity int) {
	shift := bits.Len(uint(length-1)) - 1 - classBits
	steps := (length - 1) >> shift
	return shift<<classBits + steps, (steps + 1) << shift
}

func isPooled(length int) bool { return length > maxUnpooled && length <= largestPooled }

// getGo returns length bytes, which are zero up to their capacity.
func getGo(length int) []byte {
	if !isPooled(length) {
		return make([]byte, length)
	}
	class, capacity := classOf(length)
	first, ok := idleBuffers[class].Get().(*byte)
	if !ok {
		return make([]byte, length, capacity)
	}
	b := unsafe.Slice(first, capacity)
	clear(b)
	return b[:length]
}

// putGo keeps b for reuse, and reports true, if it has the capacity of a class.
func putGo(b []byte) bool {
	if !isPooled(cap(b)) {
		return false
	}
	class, capacity := classOf(cap(b))
	if capacity == cap(b) {
		idleBuffers[class].Put(unsafe.SliceData(b))
	}
	return capacity == cap(b)
}
