package z

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

var defaultDir string

// SetTmpDir sets the directory for buffer files that are given none. "" means
// the system's. It is not synchronised, so call it before buffers are made.
func SetTmpDir(dir string) { defaultDir = dir }

// A bufferFile is a mapped file that gets its disk blocks ahead of its writes.
// The rest stays sparse, because callers ask for far more than they use.
type bufferFile struct {
	MmapFile
	temporary bool
	reserved  int // the bytes before this have blocks
}

// createBufferFile makes a temporary file of size bytes in dir.
func createBufferFile(dir string, size int) (*bufferFile, error) {
	fd, err := os.CreateTemp(cmp.Or(dir, defaultDir), "buffer")
	if err != nil {
		return nil, fmt.Errorf("z: %w", err)
	}
	f := &bufferFile{MmapFile: MmapFile{Fd: fd}, temporary: true}
	if err := f.resize(size); err != nil {
		return nil, errors.Join(err, f.release())
	}
	return f, nil
}

// createReservedFile is createBufferFile with blocks for the first used bytes.
func createReservedFile(dir string, size, used int) (*bufferFile, error) {
	f, err := createBufferFile(dir, size)
	if err != nil {
		return nil, err
	}
	if err := f.reserve(used); err != nil {
		return nil, errors.Join(err, f.release())
	}
	return f, nil
}

// openBufferFile opens a persistent file, which gets size bytes if it is empty.
func openBufferFile(path string, size int) (*bufferFile, error) {
	m, err := OpenMmapFile(path, os.O_RDWR|os.O_CREATE, size)
	if m == nil {
		return nil, err
	}
	f := &bufferFile{MmapFile: *m}
	if len(f.Data) < padding {
		if err := f.resize(smallestBuffer); err != nil {
			return nil, errors.Join(err, f.release())
		}
	}
	return f, nil
}

// resize is Truncate without the flush, which growing has no need of.
func (f *bufferFile) resize(size int) (err error) {
	if f.Data, err = vmem.ResizeFile(f.Fd, f.Data, int64(size)); err != nil {
		return fmt.Errorf("z: growing a buffer to %d bytes: %w", size, err)
	}
	return nil
}

// reserve gives blocks to the first end bytes. It runs ahead of them, so that the
// calls are few, unless the disk has no room for that.
func (f *bufferFile) reserve(end int) error {
	const leastAhead, mostAhead = 64 << 10, 64 << 20
	if end <= f.reserved {
		return nil
	}
	err := f.reserveAhead(end, min(max(end/4, leastAhead), mostAhead))
	if err != nil {
		err = f.reserveAhead(end, 0)
	}
	return err
}

func (f *bufferFile) reserveAhead(end, ahead int) error {
	// A store dirties a whole page, so all of it needs blocks.
	if page := vmem.PageSize(); ahead+page < len(f.Data)-end {
		end = xunsafe.AlignUp(end+ahead, page)
	} else {
		end = len(f.Data)
	}
	if err := vmem.ReserveBlocks(f.Fd, int64(f.reserved), int64(end-f.reserved)); err != nil {
		return fmt.Errorf("z: %w", err)
	}
	f.reserved = end
	return nil
}

func (f *bufferFile) release() error {
	if f.temporary {
		return f.Delete()
	}
	return f.Close(-1)
}
