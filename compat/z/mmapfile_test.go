package z_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/memyard/memyard/compat/z"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// newFile returns a new mapped file that holds text.
func newFile(t *testing.T, text string) *z.MmapFile {
	m, err := z.OpenMmapFile(filepath.Join(t.TempDir(), "f"), os.O_RDWR|os.O_CREATE, len(text))
	equal(t, "the error for a new file", err, z.NewFile)
	t.Cleanup(func() { _ = m.Close(-1) })
	equal(t, "the length", len(m.Data), len(text))
	copy(m.Data, text)
	return m
}

func wantFile(t *testing.T, m *z.MmapFile, want string) {
	t.Helper()
	got, err := os.ReadFile(m.Fd.Name())
	succeed(t, err)
	equal(t, "the file", string(got), want)
}

func TestAnExistingFileIsMappedAtItsOwnSize(t *testing.T) {
	first := newFile(t, "abcdef")
	succeed(t, first.Close(4))
	for _, flag := range []int{os.O_RDWR, os.O_RDONLY, os.O_RDONLY | os.O_SYNC} {
		for _, size := range []int{0, 100} {
			m, err := z.OpenMmapFile(first.Fd.Name(), flag, size)
			succeed(t, err)
			if flag != os.O_RDWR && (m.Truncate(2) == nil || m.Truncate(4) == nil || m.Truncate(9) == nil) {
				t.Error("a read-only file was resized")
			}
			equal(t, "Data", string(m.Data), "abcd")
			succeed(t, errors.Join(m.Sync(), m.Close(-1)))
			wantFile(t, m, "abcd")
		}
	}
}

func TestOpenErrors(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if m, err := z.OpenMmapFile(path, os.O_RDWR, 10); m != nil || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v, %v", m, err)
	}
	if m, err := z.OpenMmapFile(path, os.O_RDWR|os.O_CREATE, 0); m != nil || err == nil {
		t.Errorf("an empty file gave %v, %v", m, err)
	}
	restore := vmem.FailWhen(func() bool { return true })
	_, err := z.OpenMmapFile(path, os.O_RDWR, 10)
	restore()
	equal(t, "the mapping failing", errors.Is(err, vmem.ErrInjected), true)
	m, err := z.OpenMmapFile(path, os.O_RDWR, 10)
	equal(t, "the error of a second attempt", err, z.NewFile)
	succeed(t, errors.Join(m.Delete(), z.SyncDir(filepath.Dir(path))))
	equal(t, "SyncDir failing", errors.Is(z.SyncDir(path), fs.ErrNotExist), true)
}

func TestTruncateEitherWayAndThroughZero(t *testing.T) {
	m := newFile(t, "abc")
	for _, want := range []string{"abc\x00\x00", "a", "a" + string(make([]byte, 1<<17)), "", "", "\x00\x00", ""} {
		succeed(t, m.Truncate(int64(len(want))))
		equal(t, "Data", string(m.Data[:cap(m.Data)]), want)
		equal(t, "a negative size failing", m.Truncate(-1) != nil, true)
		wantFile(t, m, want)
	}
	succeed(t, m.Close(-1))
}

func TestARepeatedCloseOrDeleteTouchesNothing(t *testing.T) {
	old := newFile(t, "old")
	succeed(t, old.Delete())
	m, err := z.OpenMmapFile(old.Fd.Name(), os.O_RDWR|os.O_CREATE|os.O_EXCL, 3) // likely at the same address
	equal(t, "the error", err, z.NewFile)
	_, _, _ = old.Close(0), old.Delete(), old.Truncate(1)
	copy(m.Data, "new")
	succeed(t, m.Close(-1))
	wantFile(t, m, "new")
	equal(t, "Data being cleared", old.Data == nil && m.Data == nil, true)
}

func TestAFileInGoMemory(t *testing.T) {
	m := &z.MmapFile{Data: []byte("abcde")}
	succeed(t, errors.Join(m.Sync(), m.Close(0), m.Delete(), (*z.MmapFile)(nil).Sync()))
	equal(t, "Truncate failing", m.Truncate(1) != nil, true)
	for _, c := range []struct {
		off, sz int
		want    string
	}{{1, 2, "bc <nil>"}, {5, 0, " <nil>"}, {4, 2, " EOF"}, {6, 0, " EOF"}, {math.MaxInt, math.MaxInt, " EOF"}} {
		b, err := m.Bytes(c.off, c.sz)
		equal(t, "Bytes", fmt.Sprintf("%s %v", b, err), c.want)
	}
	r, p := m.NewReader(1), make([]byte, 3)
	equal(t, "a full read", fmt.Sprint(r.Read(p)), "3 <nil>")
	equal(t, "a short read", fmt.Sprint(r.Read(p)), fmt.Sprint(1, io.EOF))
	equal(t, "a read past the end", fmt.Sprint(m.NewReader(9).Read(p)), "0 EOF")

	_, hasLock := reflect.TypeFor[*z.MmapFile]().MethodByName("Lock")
	equal(t, "a Lock method, which would clash in callers' structs", hasLock, false)
}

func TestFileRecords(t *testing.T) {
	m := newFile(t, "0123456789")
	for _, c := range []struct{ sz, offset, size int }{{6, 0, 10}, {1, 10, 20}, {100, 15, 124}, {1, 5000, 5005}} {
		b, next, err := m.AllocateSlice(c.sz, c.offset)
		succeed(t, err)
		b[0] = 'x'
		equal(t, "the sizes", fmt.Sprint(len(b), next, len(m.Data)), fmt.Sprint(c.sz, c.offset+4+c.sz, c.size))
		equal(t, "Slice", string(m.Slice(c.offset)), string(b))
	}
	equal(t, "the format", string(m.Data[:5]), "\x00\x00\x00\x06x")
	if b := m.Slice(4); b == nil || len(b) != 0 {
		t.Errorf("a record that runs past the end is %q", b)
	}
	for _, bad := range [][2]int{{-1, 0}, {1, -1}, {math.MaxInt, 0}, {1, math.MaxInt}} {
		if _, _, err := m.AllocateSlice(bad[0], bad[1]); err == nil {
			t.Errorf("AllocateSlice%v succeeded", bad)
		}
	}
}

func TestRawMappings(t *testing.T) {
	m := newFile(t, "abc")
	b, err := z.Mmap(m.Fd, true, 3)
	succeed(t, err)
	b[0] = 'x'
	succeed(t, errors.Join(z.Madvise(b, false), z.Madvise(b, true), z.Msync(b)))
	equal(t, "the other mapping", string(m.Data), "xbc")
	for _, bad := range [][]byte{nil, b[:2], b[:2:2], b[1:], make([]byte, 1<<16)} {
		equal(t, "Munmap of a part failing", z.Munmap(bad) != nil, true)
	}
	succeed(t, z.Munmap(b))
	if _, err := z.Mmap(m.Fd, false, 0); err == nil {
		t.Error("mapped 0 bytes")
	}
}
