package frozen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Report says where [Copy] or [Load] put a value. Ask for one with Options.Report.
type Report struct {
	// ImageBytes is the size of the image, which the collector does not scan. It is 0
	// if the whole value is an ordinary copy.
	ImageBytes int64

	// WritableBytes is the part of the image that Options.Writable left unprotected.
	WritableBytes int64

	// OrdinaryBytes is about how much was copied into ordinary memory. It does not
	// count what was kept by address, whose size is not known.
	OrdinaryBytes int64

	// Ordinary lists what the collector still scans, the most frequent first.
	Ordinary []Remainder
}

// A Remainder is one kind of thing that was left in ordinary memory.
type Remainder struct {
	Path   string // such as "*main.Catalogue.Items[0].OnChange"
	Count  int    // how many there are at that path
	Reason string
}

// String returns a few lines for a log.
func (r Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d bytes in an image (%d of them writable), %d in ordinary copies", r.ImageBytes, r.WritableBytes, r.OrdinaryBytes)
	for _, left := range r.Ordinary {
		fmt.Fprintf(&text, "\n%s (%d): %s", left.Path, left.Count, left.Reason)
	}
	return text.String()
}

// A note counts the pointers that one op has kept.
type note struct {
	count  int
	reason string
}

func (b *builder) note(o *op, reason string) {
	if b.notes != nil {
		b.notes[o] = note{b.notes[o].count + 1, reason}
	}
}

func (r *Report) add(path string, count int, reason string) {
	i := slices.IndexFunc(r.Ordinary, func(left Remainder) bool { return left.Path == path && left.Reason == reason })
	if i < 0 {
		i, r.Ordinary = len(r.Ordinary), append(r.Ordinary, Remainder{path, 0, reason})
	}
	r.Ordinary[i].Count += count
}

// addBuilders completes the report. m may be nil.
func (r *Report) addBuilders(m *image, builders []*builder) {
	if m != nil {
		r.ImageBytes, r.WritableBytes = int64(len(m.block)), int64(m.writable.size)
	}
	for _, b := range builders {
		r.OrdinaryBytes += int64(b.ordinary.total())
		for o, n := range b.notes {
			r.add(o.path, n.count, n.reason)
		}
	}
	slices.SortFunc(r.Ordinary, func(a, b Remainder) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Path, b.Path))
	})
}
