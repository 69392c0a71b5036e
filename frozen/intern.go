package frozen

import (
	"hash/maphash"
	"runtime"
	"sync/atomic"
)

// A vocabulary finds the short strings that repeat, such as tags and names of
// attributes, so that the image holds each once. It has a fixed size and keeps the
// first that come, among which the frequent ones will be. Nothing is ever evicted,
// so a second walk finds exactly the words that the first was given.
type vocabulary struct {
	seed  maphash.Seed
	pairs [1 << 13][2]word
}

// A word is one string of a vocabulary. Two fill a cache line.
type word struct {
	copyAt place
	state  atomic.Uint32 // 0 while unused, then beingWritten, then the length
	text   [longestWord]byte
}

const (
	longestWord  = 20
	beingWritten = longestWord + 1

	// A worker makes the vocabulary after it has met this many short strings, so
	// small values do not pay for it.
	wordsBeforeVocabulary = 1024
)

// find returns the word for s, which has 1 to longestWord bytes, or nil. If mayAdd,
// it adds the word where there is room.
func (v *vocabulary) find(s string, mayAdd bool) (w *word, isNew bool) {
	pair := &v.pairs[maphash.String(v.seed, s)%uint64(len(v.pairs))]
	for i := range pair {
		w = &pair[i]
		length := w.state.Load()
		if length == 0 && !mayAdd {
			break
		}
		if length == 0 && w.state.CompareAndSwap(0, beingWritten) {
			copy(w.text[:], s)
			w.state.Store(uint32(len(s)))
			return w, true
		}
		for length == 0 || length == beingWritten {
			runtime.Gosched()
			length = w.state.Load()
		}
		if string(w.text[:length]) == s {
			return w, false
		}
	}
	return nil, false
}
