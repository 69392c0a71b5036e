package bytechain

import (
	"math"
	"slices"

	"github.com/memyard/memyard/internal/engine/bytecursor"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A list is a double-ended queue of segments, none empty and each with
// cap == len. The live entries are those from head to tail; the rest are zero.
type list struct {
	self *list // tells a copy from the original; nil until there is something to share

	// Two parallel arrays, because package bytecursor reads a plain [][]byte.
	data  [][]byte
	links []link

	head, tail int
	size       int // bytes

	// A place is a byte's offset plus origin. Cutting or adding at the front changes
	// only origin, not each entry's place. Places may wrap; only differences count.
	origin int

	// version changes whenever a reader's pointer to an entry may become wrong.
	version uint
}

type link struct {
	block *block // held once for this entry
	place int    // of the segment's first byte
}

func (l *list) segments() [][]byte { return l.data[l.head:l.tail] }

// offsetOf returns where the index-th live segment starts.
func (l *list) offsetOf(index int) int { return l.links[l.head+index].place - l.origin }

// locate returns the position of the byte at offset, or the end if there is none.
func (l *list) locate(offset int) bytecursor.Position {
	low, high := 0, l.tail-l.head
	if offset >= l.size {
		return bytecursor.Position{Index: high}
	}
	for high-low > 1 {
		if middle := int(uint(low+high) >> 1); l.offsetOf(middle) <= offset {
			low = middle
		} else {
			high = middle
		}
	}
	return bytecursor.Position{Index: low, Offset: offset - l.offsetOf(low)}
}

// checkGrowth refuses a length that would overflow. A chain that shares itself
// repeatedly can reach one with little memory.
func (l *list) checkGrowth(n int) error {
	if n > math.MaxInt-l.size {
		return errTooLong
	}
	return nil
}

var errTooLong = invalid("the chain's length would overflow an int")

func (l *list) pushBack(segment []byte, b *block) {
	if l.tail == len(l.data) {
		l.makeRoom(false)
	}
	l.data[l.tail], l.links[l.tail] = slices.Clip(segment), link{b, l.origin + l.size}
	l.tail++
	l.size += len(segment)
}

func (l *list) pushFront(segment []byte, b *block) {
	if l.head == 0 {
		l.makeRoom(true)
	}
	l.head--
	l.origin -= len(segment)
	l.data[l.head], l.links[l.head] = slices.Clip(segment), link{b, l.origin}
	l.size += len(segment)
}

// makeRoom leaves room for at least half as many entries again at the end that
// ran out, so its cost is spread over them.
func (l *list) makeRoom(inFront bool) {
	l.self = l
	count := l.tail - l.head
	data, links := l.data, l.links
	if len(data) < 2*count+2 {
		size := max(2*count+2, 2*len(data), 4)
		data, links = make([][]byte, size), make([]link, size)
	}
	head := 0
	if inFront {
		head = (len(data) - count) / 2
	}
	move(data, head, l.data, l.head, l.tail)
	move(links, head, l.links, l.head, l.tail)
	l.version++
	l.data, l.links, l.head, l.tail = data, links, head, head+count
}

// move puts from[start:end] at to[at:], which may be the same array, and zeroes
// the entries that it vacated. It touches no others, because the array may be far
// longer than the list is now.
func move[T any](to []T, at int, from []T, start, end int) {
	count := copy(to[at:], from[start:end])
	if count > 0 && &to[0] == &from[0] {
		clear(from[start:max(start, min(at, end))])
		clear(from[min(end, max(at+count, start)):end])
	} else {
		clear(from[start:end]) // a reader may keep the old array alive
	}
}

// cutFront removes the first n bytes. Like cutBack, it drops a block only after
// the entry is gone, so the list stays whole if the allocator panics.
func (l *list) cutFront(n int) {
	for n > 0 {
		segment, entry := &l.data[l.head], &l.links[l.head]
		cut := min(n, len(*segment))
		n -= cut
		l.size -= cut
		l.origin += cut
		if cut < len(*segment) {
			*segment, entry.place = (*segment)[cut:], l.origin
			return
		}
		b := entry.block
		*segment, entry.block = nil, nil
		l.head++
		b.drop()
	}
	l.rewindIfEmpty()
}

// cutBack removes the last n bytes.
func (l *list) cutBack(n int) {
	for n > 0 {
		segment, entry := &l.data[l.tail-1], &l.links[l.tail-1]
		cut := min(n, len(*segment))
		n -= cut
		l.size -= cut
		if keep := len(*segment) - cut; keep > 0 {
			*segment = (*segment)[:keep:keep]
			return
		}
		b := entry.block
		*segment, entry.block = nil, nil
		l.tail--
		b.drop()
	}
	l.rewindIfEmpty()
}

func (l *list) rewindIfEmpty() {
	if l.head == l.tail {
		l.head, l.tail = 0, 0
	}
}

// verify checks the list under the invariants tag.
func (l *list) verify() {
	offset := 0
	for i, segment := range l.segments() {
		invariant.Check(len(segment) > 0 && len(segment) == cap(segment), "a segment has bytes and no spare capacity")
		invariant.Check(l.offsetOf(i) == offset, "a segment knows its offset")
		if b := l.links[l.head+i].block; b != nil {
			invariant.Check(b.from != nil, "a segment's block has not been freed")
			invariant.NotNegative(b.others.Load(), "the other holders of a block")
		}
		offset += len(segment)
	}
	invariant.Check(offset == l.size, "the segments add up to the chain's length")
}
