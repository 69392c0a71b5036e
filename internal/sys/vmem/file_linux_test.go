package vmem

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// A sealed file refuses one direction, and so fails just that step of a resize.
func TestARefusedResizeKeepsTheWholeMapping(t *testing.T) {
	size := 3 * PageSize()
	for _, c := range []struct{ seal, to int }{{unix.F_SEAL_GROW, 2 * size}, {unix.F_SEAL_SHRINK, 1}, {unix.F_SEAL_SHRINK, 0}} {
		descriptor, err := unix.MemfdCreate("sealed", unix.MFD_ALLOW_SEALING)
		if err != nil {
			t.Skip(err)
		}
		f := os.NewFile(uintptr(descriptor), "sealed")
		t.Cleanup(func() { _ = f.Close() })
		mapping, err := ResizeFile(f, nil, int64(size))
		if err != nil {
			t.Fatal(err)
		}
		mapping[size-1] = 'x'
		if _, err := unix.FcntlInt(uintptr(descriptor), unix.F_ADD_SEALS, c.seal); err != nil {
			t.Skip(err)
		}
		if mapping, err = ResizeFile(f, mapping, int64(c.to)); err == nil || len(mapping) != size || mapping[size-1] != 'x' {
			t.Fatalf("resizing to %d left %d of %d bytes, with %v", c.to, len(mapping), size, err)
		}
		if err := UnmapFile(mapping); err != nil {
			t.Error(err)
		}
	}
}
