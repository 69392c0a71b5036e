// Package liveimage records where the images of frozen values lie, and which of their nodes stand for
// several equal ones. Whoever copies a value out of an image asks here, to give back the sharing that
// the original had and no more.
package liveimage

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An Image has the addresses and the merged nodes of one frozen value. It does not keep that value alive.
type Image struct {
	start, size uintptr
	isGone      atomic.Bool

	// merged has a bit for each word of a node that stands for several. Only the sections
	// of the image that have such a node take room: each entry of sections is 0, or 1 more
	// than the place of its bits.
	sections []uint32
	merged   []uint64
}

// New returns the record of the image in a range. It must be marked before it is published.
func New(start, size uintptr) *Image { return &Image{start: start, size: size} }

const sectionWords = 4096

// MarkMerged notes that the word at an address lies in a node that stands for several.
func (im *Image) MarkMerged(address uintptr) {
	word := (address - im.start) / xunsafe.WordSize
	if im.sections == nil {
		im.sections = make([]uint32, im.size/xunsafe.WordSize/sectionWords+1)
	}
	section := &im.sections[word/sectionWords]
	if *section == 0 {
		im.merged = append(im.merged, make([]uint64, sectionWords/64)...)
		*section = uint32(len(im.merged) / (sectionWords / 64))
	}
	*im.marksAround(word, *section) |= 1 << (word % 64)
}

func (im *Image) marksAround(word uintptr, section uint32) *uint64 {
	return &im.merged[(uintptr(section-1)*sectionWords+word%sectionWords)/64]
}

// IsMerged reports whether an address of the image lies in a node that stands for several
// equal ones. Each reference to such a node had one of its own in the original.
func (im *Image) IsMerged(address uintptr) bool {
	if im.sections == nil {
		return false
	}
	word := (address - im.start) / xunsafe.WordSize
	section := im.sections[word/sectionWords]
	return section != 0 && *im.marksAround(word, section)>>(word%64)&1 != 0
}

// IsMerged is [Image.IsMerged] for any address.
func IsMerged(address uintptr) bool {
	im := All().Overlapping(address, 1).Around(address)
	return im != nil && im.IsMerged(address)
}

// A Set is images in order of address. It never changes.
type Set []*Image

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
func (s Set) Around(address uintptr) *Image {
	for _, im := range s {
		if address-im.start < im.size && !im.isGone.Load() {
			return im
		}
	}
	return nil
}

// Publish adds the image to All.
func (im *Image) Publish() {
	im.merged = slices.Clone(im.merged) // without the room that append left
	live.mu.Lock()
	defer live.mu.Unlock()
	old := All()
	at := sort.Search(len(old), func(i int) bool { return old[i].start > im.start })
	live.set.Store(new(slices.Concat(old[:at], Set{im}, old[at:])))
}

// Withdraw is called before the image's memory can be used again.
func (im *Image) Withdraw() {
	im.isGone.Store(true)
	live.mu.Lock()
	defer live.mu.Unlock()
	old := All()
	at := slices.Index(old, im)
	live.set.Store(new(slices.Concat(old[:at], old[at+1:])))
}
