package frozen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memyard/memyard/frozen/internal/image"
)

// A Report says where [Copy] or [Load] put a value. Ask for one with Options.Report.
// No figure counts what was kept by address, whose size is not known.
type Report struct {
	// ImageBytes is what the collector does not scan: the image and the bytes of its strings.
	// It is 0 if the whole value is an ordinary copy.
	ImageBytes int64

	// WritableBytes is the part of the image that is not protected.
	WritableBytes int64

	// OrdinaryBytes is about how much was copied into ordinary memory.
	OrdinaryBytes int64

	// Ordinary lists what the collector still scans, the largest first and then the most frequent.
	Ordinary []Remainder

	// OriginalBytes is about what the value takes as plain Go, without the spare capacity of
	// its slices. CopyBytes is ImageBytes plus OrdinaryBytes.
	OriginalBytes, CopyBytes int64

	// Largest lists the few paths that take the most of the copy.
	Largest []Share
}

// A Remainder is one kind of thing that was left in ordinary memory.
type Remainder struct {
	Path   string // such as "*main.Catalogue.Items[0].OnChange"
	Count  int    // how many there are at that path
	Reason string
	Bytes  int64 // of their copies; 0 for what was kept by address
}

// A Share is what the references at one path lead to directly. A type that is reached by several
// paths goes by the shortest, and a merged part counts where it was met first.
type Share struct {
	Path  string
	Bytes int64
}

// String returns a few lines for a log.
func (r Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d bytes became %d: %d in an image (%d of them writable), %d in ordinary copies",
		r.OriginalBytes, r.CopyBytes, r.ImageBytes, r.WritableBytes, r.OrdinaryBytes)
	for _, share := range r.Largest {
		fmt.Fprintf(&text, "\n%s takes %d bytes", share.Path, share.Bytes)
	}
	for _, left := range r.Ordinary {
		fmt.Fprintf(&text, "\n%s (%d): %s", left.Path, left.Count, left.Reason)
		if left.Bytes > 0 {
			fmt.Fprintf(&text, "; %d bytes", left.Bytes)
		}
	}
	return text.String()
}

const mostShares = 5

// fill does nothing if r is nil.
func (r *Report) fill(t *image.Tally, rootPath string) {
	if r == nil {
		return
	}
	*r = Report{OriginalBytes: int64(t.Original), WritableBytes: int64(t.Writable), OrdinaryBytes: int64(t.Ordinary)}
	if t.WhyOrdinary == "" {
		r.ImageBytes = int64(t.Image + t.Text)
	} else if r.OrdinaryBytes += int64(t.Text); r.OrdinaryBytes > 0 {
		r.Ordinary = []Remainder{{rootPath, 1, t.WhyOrdinary, r.OrdinaryBytes}}
	}
	r.CopyBytes = r.ImageBytes + r.OrdinaryBytes
	shares := map[string]int64{}
	for _, row := range t.Rows {
		if row.Reason != "" {
			r.Ordinary = append(r.Ordinary, Remainder{row.Via.Path, row.Count, row.Reason, int64(row.Bytes)})
		}
		shares[row.Via.Path] += int64(row.Bytes)
	}
	for path, bytes := range shares {
		if bytes > 0 {
			r.Largest = append(r.Largest, Share{path, bytes})
		}
	}
	slices.SortFunc(r.Largest, func(a, b Share) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path)) })
	r.Largest = slices.Clone(r.Largest[:min(len(r.Largest), mostShares)])
	slices.SortFunc(r.Ordinary, func(a, b Remainder) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Path, b.Path))
	})
}
