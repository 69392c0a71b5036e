package requests

import (
	"io"
	"strings"

	"github.com/memyard/memyard/arena"
)

// CarefulOnGoHeap is the Handler of a programmer who counts allocations. It makes two,
// neither with pointers: one copy of the body, and the summary.
func CarefulOnGoHeap(body []byte, out io.Writer) error {
	_, err := out.Write(AppendSummaryOfText(make([]byte, 0, SummaryRoom), string(body)))
	return err
}

// CarefulInArena is CarefulOnGoHeap with both allocations made in a.
func CarefulInArena(a *arena.Arena, body []byte, out io.Writer) error {
	_, err := out.Write(AppendSummaryOfText(a.AllocUninit(SummaryRoom)[:0], a.CloneToString(body)))
	return err
}

// AppendSummaryOfText parses text into entries on the stack, whose fields are its
// substrings, and appends their summary.
func AppendSummaryOfText(dst []byte, text string) []byte {
	var entries [Lines]Entry
	var tags [Lines][TagsInLine]string
	for i := range entries {
		e, t := &entries[i], &tags[i]
		e.Time, text = cutString(text, ' ')
		e.Level, text = cutString(text, ' ')
		e.Host, text = cutString(text, ' ')
		e.Path, text = cutString(text, ' ')
		t[0], text = cutString(text, ',')
		t[1], text = cutString(text, ',')
		t[2], text = cutString(text, ' ')
		e.Message, text = cutString(text, '\n')
		entries[i].Tags = t[:] // through e, the compiler would move the tags to the heap
	}
	return AppendSummary(dst, entries[:])
}

func cutString(s string, separator byte) (before, after string) {
	i := strings.IndexByte(s, separator)
	return s[:i], s[i+1:]
}
