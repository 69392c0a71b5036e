package frozen

import (
	"encoding/binary"
	"math/bits"
	"runtime"
	"sync/atomic"
	"unsafe"
)

// A vocabulary finds the short strings that repeat, such as tags and names of
// attributes, so that the image holds each once. It has a fixed size and keeps the
// first that come, among which the frequent ones will be. Nothing is ever evicted,
// so a second walk finds exactly the words that the first was given.
type vocabulary [1 << vocabularyBits][2]word

// A word is one string of a vocabulary. Two fill a cache line.
type word struct {
	spelling [2]uint64
	copyAt   place
	length   atomic.Uint32 // 0 while unused, then beingWritten
}

const (
	vocabularyBits = 13
	longestWord    = 16
	beingWritten   = longestWord + 1

	// A worker makes the vocabulary after it has met this many short strings, so
	// small values do not pay for it.
	wordsBeforeVocabulary = 1024
)

// spell packs the first and last bytes of s, which overlap and so are all of it.
func spell(s string) (first, last uint64) {
	b, le := unsafe.Slice(unsafe.StringData(s), len(s)), binary.LittleEndian
	switch n := len(b); {
	case n >= 8:
		return le.Uint64(b), le.Uint64(b[n-8:])
	case n >= 4:
		return uint64(le.Uint32(b)), uint64(le.Uint32(b[n-4:]))
	default:
		return uint64(b[0]) | uint64(b[n/2])<<8, uint64(b[n-1])
	}
}

// find returns the word for s, which has 1 to longestWord bytes, or nil. If mayAdd,
// it adds the word where there is room. Strings that collide are only not shared, so
// the hash needs no seed.
func (v *vocabulary) find(s string, mayAdd bool) (w *word, isNew bool) {
	first, last := spell(s)
	high, low := bits.Mul64(first^0x9e3779b97f4a7c15, last^0xbf58476d1ce4e5b9+uint64(len(s)))
	pair := &v[(high^low)*0x94d049bb133111eb>>(64-vocabularyBits)]
	for i := range pair {
		w = &pair[i]
		length := w.length.Load()
		if length == 0 && !mayAdd {
			break
		}
		if length == 0 && w.length.CompareAndSwap(0, beingWritten) {
			w.spelling = [2]uint64{first, last}
			w.length.Store(uint32(len(s)))
			return w, true
		}
		for length == 0 || length == beingWritten {
			runtime.Gosched()
			length = w.length.Load()
		}
		if length == uint32(len(s)) && w.spelling[0] == first && w.spelling[1] == last {
			return w, false
		}
	}
	return nil, false
}
