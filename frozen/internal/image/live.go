package image

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Live is what later walks need to know of an image. It does not keep the image alive.
type Live struct {
	start, size uintptr
	isGone      atomic.Bool

	// merged has a bit for each word of a node that stands for several. Only the sections
	// of the image that have such a node take room: each entry of sections is 0, or 1 more
	// than the place of its bits.
	sections []uint32
	merged   bitmap
}

const sectionWords = 4096

func (l *Live) markMerged(address uintptr) {
	word := (address - l.start) / xunsafe.WordSize
	if l.sections == nil {
		l.sections = make([]uint32, l.size/xunsafe.WordSize/sectionWords+1)
	}
	section := &l.sections[word/sectionWords]
	if *section == 0 {
		l.merged = append(l.merged, make(bitmap, sectionWords/64)...)
		*section = uint32(len(l.merged) / (sectionWords / 64))
	}
	l.merged.set(uintptr(*section-1)*sectionWords + word%sectionWords)
}

// IsMerged reports whether an address of the image lies in a node that stands for several
// equal ones. Each reference to such a node had one of its own in the original.
func (l *Live) IsMerged(address uintptr) bool {
	if l.sections == nil {
		return false
	}
	word := (address - l.start) / xunsafe.WordSize
	section := l.sections[word/sectionWords]
	return section != 0 && l.merged.has(uintptr(section-1)*sectionWords+word%sectionWords)
}

func init() { codec.IsMerged = isMerged }

func isMerged(address uintptr) bool {
	l := All().Overlapping(address, 1).Around(address)
	return l != nil && l.IsMerged(address)
}

// A Set is images in order of address. It never changes.
type Set []*Live

var live struct {
	mu  sync.Mutex // for those that replace the set
	set atomic.Pointer[Set]
}

// All returns the images that the program can still reach, and perhaps some more.
func All() Set {
	if set := live.set.Load(); set != nil {
		return *set
	}
	return nil
}

// Overlapping returns the images that have a byte of a range.
func (s Set) Overlapping(start, size uintptr) Set {
	first := sort.Search(len(s), func(i int) bool { return s[i].start+s[i].size > start })
	end := first
	for end < len(s) && s[end].start < start+size {
		end++
	}
	return s[first:end]
}

// Around returns the image that holds an address, or nil. It is for a few images.
func (s Set) Around(address uintptr) *Live {
	for _, l := range s {
		if address-l.start < l.size && !l.isGone.Load() {
			return l
		}
	}
	return nil
}

func (l *Live) publish() {
	l.merged = slices.Clone(l.merged) // without the room that append left
	live.mu.Lock()
	defer live.mu.Unlock()
	old := All()
	at := sort.Search(len(old), func(i int) bool { return old[i].start > l.start })
	live.set.Store(new(slices.Concat(old[:at], Set{l}, old[at:])))
}

// withdraw is called before the image's memory can be used again.
func (l *Live) withdraw() {
	l.isGone.Store(true)
	live.mu.Lock()
	defer live.mu.Unlock()
	old := All()
	at := slices.Index(old, l)
	live.set.Store(new(slices.Concat(old[:at], old[at+1:])))
}
