package index

import (
	"iter"
	"slices"
)

// goIndex points to its lists, so that adding to one is a single look-up that
// does not copy the word.
type goIndex map[string]*[]posting

func (x goIndex) add(word []byte, p posting) {
	list := x[string(word)]
	if list == nil {
		list = new([]posting)
		x[string(word)] = list
	}
	*list = append(*list, p)
}

func (x goIndex) dropOddFiles() {
	for word, list := range x {
		if *list = slices.DeleteFunc(*list, inOddFile); len(*list) == 0 {
			delete(x, word)
		}
	}
}

func (x goIndex) all() iter.Seq2[[]byte, []posting] {
	return func(yield func([]byte, []posting) bool) {
		for word, list := range x {
			if !yield([]byte(word), *list) {
				return
			}
		}
	}
}
