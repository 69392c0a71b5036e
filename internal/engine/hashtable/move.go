package hashtable

import "github.com/memyard/memyard/internal/engine/pages"

// MoveBucket moves the bucket of a round's next step if v covers it.
func (t *Table[S]) MoveBucket(r *Round, v *pages.Evacuation) {
	if len(t.directory) == 0 {
		return
	}
	first, length := t.entriesOf(r.at)
	if b := t.directory[first]; v.Covers(b.ref()) {
		b.setPage(t.pool, v.Move(b.ref()))
		t.point(first, length, b)
	}
}
