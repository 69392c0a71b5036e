package z

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/memyard/memyard/internal/sys/vmem"
)

// NewFile comes, unwrapped and together with a valid *MmapFile, when opening has
// extended an empty file. It means success.
var NewFile = errors.New("Create a new file") //nolint:revive,staticcheck // the original's name and text

// fileHeader is the size of the length before a record of an MmapFile.
const fileHeader = 4

// An MmapFile is an open file and a shared mapping of all of it. With a nil Fd it
// is just a view of Data, which stays the caller's.
//
// Data, and every slice of it, is valid until Truncate, AllocateSlice, Close or
// Delete. Those need exclusive use; any goroutines may call the rest at once.
// The file is sparse, so a store into Data faults if the disk is full.
type MmapFile struct {
	Data []byte
	Fd   *os.File
}

// OpenMmapFile opens filename with flag and goes on as [OpenMmapFileUsing]. The
// mapping is writable unless the access mode is os.O_RDONLY.
func OpenMmapFile(filename string, flag int, maxSz int) (*MmapFile, error) {
	fd, err := os.OpenFile(filename, flag, 0o666)
	if err != nil {
		return nil, fmt.Errorf("z: %w", err)
	}
	m, err := OpenMmapFileUsing(fd, maxSz, flag&(os.O_WRONLY|os.O_RDWR) != 0)
	if m == nil {
		_ = fd.Close()
	}
	return m, err
}

// OpenMmapFileUsing maps all of fd. An empty file is first extended to sz > 0
// bytes, and the error is then [NewFile]. Any other file is mapped at its own
// size. After a real error the result is nil and fd is still the caller's.
func OpenMmapFileUsing(fd *os.File, sz int, writable bool) (*MmapFile, error) {
	info, err := fd.Stat()
	if err != nil {
		return nil, fmt.Errorf("z: %w", err)
	}
	size, isNew := info.Size(), info.Size() == 0 && sz > 0
	if isNew {
		size = int64(sz)
		if err := fd.Truncate(size); err != nil {
			return nil, fmt.Errorf("z: %w", err)
		}
	}
	data, err := vmem.MapFile(fd, size, writable)
	if err != nil {
		if isNew {
			_ = fd.Truncate(0) // or the next attempt would take it for a file with data
		}
		return nil, fmt.Errorf("z: %w", err)
	}
	if isNew {
		err = NewFile
	}
	return &MmapFile{Data: data, Fd: fd}, err
}

// Bytes returns Data[off:off+sz], or io.EOF if Data ends before that does.
func (m *MmapFile) Bytes(off, sz int) ([]byte, error) {
	if off < 0 || sz < 0 {
		return nil, invalid("cannot read %d bytes at offset %d", sz, off)
	}
	if sz > len(m.Data)-off {
		return nil, io.EOF
	}
	return m.Data[off:][:sz:sz], nil
}

// NewReader reads Data as it is now, from offset. A read that cannot be filled
// returns its count together with io.EOF.
func (m *MmapFile) NewReader(offset int) io.Reader {
	return &fileReader{m.Data[min(offset, len(m.Data)):]}
}

type fileReader struct{ unread []byte }

func (r *fileReader) Read(p []byte) (int, error) {
	n := copy(p, r.unread)
	if r.unread = r.unread[n:]; n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// AllocateSlice writes sz at offset as a 4-byte big-endian length, growing the
// file if it must. It returns the sz bytes that follow and the offset after them.
func (m *MmapFile) AllocateSlice(sz, offset int) ([]byte, int, error) {
	if sz < 0 || uint64(sz) > math.MaxUint32 || offset < 0 || offset > math.MaxInt-fileHeader-sz {
		return nil, 0, invalid("cannot put a record of %d bytes at offset %d", sz, offset)
	}
	start, end := offset+fileHeader, offset+fileHeader+sz
	if size := len(m.Data); end > size {
		grown := int64(size) + int64(max(min(size, largestStep), fileHeader+sz))
		if err := m.Truncate(max(grown, int64(end))); err != nil {
			return nil, 0, err
		}
	}
	binary.BigEndian.PutUint32(m.Data[offset:], uint32(sz))
	return m.Data[start:end:end], end, nil
}

// Slice returns the record that AllocateSlice put at offset, or an empty slice if
// it runs past the end. It panics if the length itself does.
func (m *MmapFile) Slice(offset int) []byte {
	if offset < 0 || offset > len(m.Data)-fileHeader {
		panic(invalid("no record can start at offset %d, with %d bytes mapped", offset, len(m.Data)))
	}
	sz := binary.BigEndian.Uint32(m.Data[offset:])
	rest := m.Data[offset+fileHeader:]
	if uint64(sz) > uint64(len(rest)) {
		return []byte{}
	}
	return rest[:sz:sz]
}

// Sync writes Data to the disk and waits. m may be nil.
func (m *MmapFile) Sync() error {
	if m == nil || m.Fd == nil || len(m.Data) == 0 {
		return nil
	}
	return vmem.FlushFile(m.Fd, m.Data)
}

// Truncate syncs, then makes the file and Data maxSz bytes long. Data may move.
// New bytes are zero.
func (m *MmapFile) Truncate(maxSz int64) error {
	err := m.Sync()
	if err == nil {
		m.Data, err = vmem.ResizeFile(m.Fd, m.Data, maxSz)
	}
	if err != nil {
		return fmt.Errorf("z: resizing to %d bytes: %w", maxSz, err)
	}
	return nil
}

// Close syncs, unmaps and clears Data, cuts the file to maxSz unless that is
// negative, and closes it. A step that fails does not stop the later ones.
func (m *MmapFile) Close(maxSz int64) error {
	if m.Fd == nil {
		return nil
	}
	err := errors.Join(m.Sync(), m.unmap())
	if maxSz >= 0 {
		err = errors.Join(err, m.Fd.Truncate(maxSz))
	}
	return errors.Join(err, m.Fd.Close())
}

// Delete unmaps and clears Data, and empties, closes and removes the file. If it
// cannot empty the file, as after Close, it does not remove it: the name may be
// another file's by now.
func (m *MmapFile) Delete() error {
	if m.Fd == nil {
		return nil
	}
	if err := errors.Join(m.unmap(), m.Fd.Truncate(0), m.Fd.Close()); err != nil {
		return err
	}
	return os.Remove(m.Fd.Name())
}

func (m *MmapFile) unmap() error {
	data := m.Data
	if m.Data = nil; len(data) == 0 {
		return nil
	}
	return os.NewSyscallError("munmap", vmem.UnmapFile(data))
}
