//go:build linux || darwin || freebsd

package vmem

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func sparseFile(t *testing.T, size int64) *os.File {
	f, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	if err := f.Truncate(size); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestEachWayToReserveBlocksKeepsTheBytes(t *testing.T) {
	const size = 1<<20 + 5
	for _, reserve := range []func(*os.File, int64, int64) error{ReserveBlocks, rewrite} {
		f := sparseFile(t, size)
		want := make([]byte, size)
		copy(want[size-10:], "old")
		_, _ = f.WriteAt([]byte("old"), size-10)
		if err := reserve(f, 3, size-3); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(f.Name()); !bytes.Equal(got, want) {
			t.Error("the bytes changed")
		}
		var stat syscall.Stat_t
		if err := syscall.Stat(f.Name(), &stat); err != nil || stat.Blocks*512 < size {
			t.Errorf("the file has %d blocks, %v", stat.Blocks, err)
		}
	}
}

func TestEachWayToRemapKeepsTheBytes(t *testing.T) {
	page := PageSize()
	for _, remap := range []func(*os.File, []byte, int) ([]byte, error){remapFile, mapAgain} {
		f := sparseFile(t, int64(64*page))
		mapping, err := MapFile(f, int64(2*page), true)
		if err != nil {
			t.Fatal(err)
		}
		mapping[0] = 'x'
		for _, size := range []int{4 * page, 64 * page, 1, 0, page} {
			if len(mapping) > 2*page {
				_ = AdviseReadahead(mapping[:page], false) // which splits the mapping
			}
			if mapping, err = remap(f, mapping, size); err != nil || len(mapping) != size || size > 0 && mapping[0] != 'x' {
				t.Fatalf("remapping to %d gave %d bytes, %v", size, len(mapping), err)
			}
		}
		if err := UnmapFile(mapping); err != nil {
			t.Error(err)
		}
	}
}
