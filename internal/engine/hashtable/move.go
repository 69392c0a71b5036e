package hashtable

import "github.com/memyard/memyard/internal/engine/pages"

// MoveBucket moves the bucket at a cursor of Scan out of a vacancy, if it lies in it.
func (t *Table[S]) MoveBucket(at Cursor, v *pages.Vacancy) {
	if len(t.directory) == 0 {
		return
	}
	first, length := t.entriesOf(uint64(at))
	if b := t.directory[first]; v.Covers(b.ref()) {
		b.page = uint32(v.Move(b.ref()) / pages.Align)
		t.point(first, length, b)
	}
}
