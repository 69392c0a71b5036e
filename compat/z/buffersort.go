package z

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/recsort"
)

// A LessFunc reports whether record a sorts before record b.
type LessFunc func(a, b []byte) bool

// SortSlice is SortSliceBetween for all of b.
func (b *Buffer) SortSlice(less func(left, right []byte) bool) {
	b.SortSliceBetween(b.start, b.length, less)
}

// SortSliceBetween stably sorts the records from offset start up to end, by moving
// their bytes. It calls less on this goroutine only. If less is inconsistent or
// panics, b still holds every record.
//
// It takes scratch of about half the sorted size: in a temporary file beside b's
// if b is in a file, and otherwise from [Calloc]. It panics, with nothing changed,
// if it cannot get that or if the range is not a whole number of records.
func (b *Buffer) SortSliceBetween(start, end int, less LessFunc) {
	if start >= end {
		return
	}
	b.checkOpen()
	if start < b.start || end > b.length {
		panic(invalid("cannot sort from %d to %d, with data from %d to %d", start, end, b.start, b.length))
	}
	space := sortScratch{buffer: b}
	defer space.release()
	err := recsort.SortPrefixed(b.data[start:end], less, space.acquire)
	if errors.Is(err, recsort.ErrPartialRecord) {
		err = fmt.Errorf("z: %w: cannot sort from %d to %d: %w", memyard.ErrInvalidArgument, start, end, err)
	}
	must(err)
}

// sortScratch is the scratch of one sort.
type sortScratch struct {
	buffer *Buffer
	memory []byte
	file   *bufferFile
}

func (s *sortScratch) acquire(n int) ([]byte, error) {
	const worthAFile = 1 << 20
	var err error
	if s.buffer.file == nil || n < worthAFile {
		s.memory, err = tryCalloc(n, cmp.Or(s.buffer.tag, defaultBufferTag))
		return s.memory, err
	}
	s.file, err = createReservedFile(filepath.Dir(s.buffer.file.Fd.Name()), n, n)
	if errors.Is(err, fs.ErrPermission) {
		// A persistent buffer may be the one writable thing in its directory.
		s.file, err = createReservedFile("", n, n)
	}
	if err != nil {
		return nil, err
	}
	return s.file.Data, nil
}

func (s *sortScratch) release() {
	Free(s.memory)
	if s.file != nil {
		_ = s.file.release() // the records do not depend on it
	}
}
