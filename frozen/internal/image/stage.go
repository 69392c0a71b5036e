package image

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/liveimage"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A stage holds the nodes of an image until its size is known. Each area of the image is
// a stack of chunks here, so the newest node can be taken back.
type stage struct {
	areas     [areaCount][]*chunk
	byAddress []*chunk
	found     *chunk // the last that chunkOf returned
}

// The areas of an image, in their order. The first two are also destinations.
const (
	writableArea = int(Writable)
	readOnlyArea = int(ReadOnly)
	packedArea   = readOnlyArea + 1 // nothing but packed maps
	areaCount    = packedArea + 1
)

type chunk struct {
	start, size, used uintptr
	scratch           Scratch
	movedTo           uintptr

	// A bit for each word: that it may point into the stage, and that it lies in a
	// node that stands for several.
	pointers, merged bitmap
}

type bitmap []uint64

func (b bitmap) set(i uintptr) { b[i/64] |= 1 << (i % 64) }

func (c *chunk) wordOf(address uintptr) uintptr { return (address - c.start) / xunsafe.WordSize }

// take returns size zero bytes at the top of an area.
func (s *stage) take(area int, size uintptr) (*chunk, uintptr) {
	chunks := s.areas[area]
	if len(chunks) == 0 || size > chunks[len(chunks)-1].size-chunks[len(chunks)-1].used {
		chunks = s.grow(area, size)
	}
	c := chunks[len(chunks)-1]
	c.used += size
	return c, c.start + c.used - size
}

func (s *stage) grow(area int, least uintptr) []*chunk {
	// Chunks double up to a huge page, and then grow slowly to stay few.
	total := s.size(area)
	size := max(min(total+256, vmem.HugePageSize), total/8&^(vmem.HugePageSize-1), uint64(least))
	c := &chunk{scratch: NewScratch(size)}
	c.start, c.size = c.scratch.Start, c.scratch.Size&^(alignment-1)
	s.areas[area] = append(s.areas[area], c)
	at, _ := slices.BinarySearchFunc(s.byAddress, c.start, func(c *chunk, start uintptr) int { return cmp.Compare(c.start, start) })
	s.byAddress = slices.Insert(s.byAddress, at, c)
	c.pointers = make(bitmap, c.size/xunsafe.WordSize/64+1)
	return s.areas[area]
}

// takeBack undoes take. Bytes that are no longer on top stay as a hole.
func (c *chunk) takeBack(address, size uintptr) {
	clear(xunsafe.UncheckedBytesAt(address, int(size)))
	if c.isOnTop(address, size) {
		c.used -= size
	}
}

func (c *chunk) isOnTop(address, size uintptr) bool { return address+size == c.start+c.used }

func (s *stage) size(area int) (size uint64) {
	for _, c := range s.areas[area] {
		size += uint64(c.used)
	}
	return size
}

// chunkOf returns nil for an address outside the stage.
func (s *stage) chunkOf(address uintptr) *chunk {
	if c := s.found; c != nil && address-c.start < c.size {
		return c
	}
	low, high := 0, len(s.byAddress)
	for low < high {
		middle := int(uint(low+high) / 2)
		switch c := s.byAddress[middle]; {
		case address < c.start:
			high = middle
		case address-c.start >= c.size:
			low = middle + 1
		default:
			s.found = c
			return c
		}
	}
	return nil
}

// markPointers marks the words of count values that may point into the stage.
func (c *chunk) markPointers(l *layout.Layout, values uintptr, count int) {
	if !l.IsFollowed {
		return
	}
	for ; count > 0; count, values = count-1, values+l.Size {
		for i := range l.Ops {
			switch o := &l.Ops[i]; o.Kind {
			case layout.Slice, layout.Pointer, layout.Map, layout.Self, layout.Kept: // which may be followed after all
				c.pointers.set(c.wordOf(values + o.Offset))
			case layout.Interface:
				c.pointers.set(c.wordOf(values+o.Offset) + 1)
			case layout.Array:
				c.markPointers(o.Elem, values+o.Offset, o.Count)
			}
		}
	}
}

func (s *stage) markMerged(address, size uintptr) {
	c := s.chunkOf(address)
	if c.merged == nil {
		c.merged = make(bitmap, len(c.pointers))
	}
	for word, end := c.wordOf(address), c.wordOf(address+size); word < end; word++ {
		c.merged.set(word)
	}
}

// moved returns where an address lies once the stage has moved. Any other stays as it is.
func (s *stage) moved(address uintptr) uintptr {
	if c := s.chunkOf(address); c != nil {
		return c.movedTo + (address - c.start)
	}
	return address
}

// move copies each area to its start in an image, and adjusts every pointer into the
// stage. It gives back the stage's memory as it goes, so the two never exist in full.
func (s *stage) move(starts [areaCount]uintptr, to *liveimage.Image) {
	for area, chunks := range s.areas {
		for _, c := range chunks {
			c.movedTo = starts[area]
			starts[area] += c.used
		}
	}
	for _, c := range s.byAddress {
		for done := uintptr(0); done < c.used; done += vmem.HugePageSize {
			s.movePart(c, done, min(c.used-done, vmem.HugePageSize))
			if c.used-done > vmem.HugePageSize {
				vmem.Discard(xunsafe.BytesAt(c.start+done, vmem.HugePageSize))
			}
		}
		for i, word := range c.merged {
			for ; word != 0; word &= word - 1 {
				to.MarkMerged(c.movedTo + (uintptr(i)*64+uintptr(bits.TrailingZeros64(word)))*xunsafe.WordSize)
			}
		}
		c.scratch.Release()
	}
}

func (s *stage) movePart(c *chunk, offset, size uintptr) {
	copy(xunsafe.BytesAt(c.movedTo+offset, int(size)), xunsafe.BytesAt(c.start+offset, int(size)))
	const bytesPerWord = 64 * xunsafe.WordSize // of the bitmap
	for at := offset; at < offset+size; at += bytesPerWord {
		for word := c.pointers[at/bytesPerWord]; word != 0; word &= word - 1 {
			slot := (*uintptr)(xunsafe.Pointer(c.movedTo + at + uintptr(bits.TrailingZeros64(word))*xunsafe.WordSize))
			if target := *slot; target-c.start < c.size {
				*slot = c.movedTo + (target - c.start)
			} else if target != 0 {
				*slot = s.moved(target)
			}
		}
	}
}

func (s *stage) release() {
	for _, c := range s.byAddress {
		c.scratch.Release()
	}
}
