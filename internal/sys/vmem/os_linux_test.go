package vmem

import (
	"bytes"
	"errors"
	"math"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memyard/memyard/internal/sys/meminfo"
)

func TestLockedPagesGoBack(t *testing.T) {
	if os.Getenv("MEMYARD_TEST_EMULATOR") != "" {
		t.Skip("an emulator may ignore the advice")
	}
	const size = 4 << 20
	for name, decommit := range map[string]func([]byte) error{"any kernel": osDecommit, "an old kernel": decommitByUnlocking} {
		b, err := osReserve(size, PageSize())
		if err != nil {
			t.Fatal(err)
		}
		defer osRelease(b)
		if unix.Mlock(b) != nil || unix.Madvise(b, unix.MADV_DONTNEED) == nil {
			t.Skip("memory cannot be locked here")
		}
		b[size-1] = 1
		full := meminfo.Read().RSS
		if err := decommit(b); err != nil || full-meminfo.Read().RSS < size/2 || bytes.IndexByte(b, 1) >= 0 {
			t.Errorf("on %s: %v, and RSS fell by %d", name, err, full-meminfo.Read().RSS)
		}
		if unix.Madvise(b, unix.MADV_DONTNEED) == nil {
			t.Errorf("on %s the pages are no longer locked", name)
		}
	}
}

// ErrTooLarge never comes from the kernel, so this holds in any overcommit mode.
func TestMoreThanRAMAndSwapIsRefusedWithoutAskingTheKernel(t *testing.T) {
	n := min(math.MaxInt, 1<<46)
	_, err := Reserve(n, 0)
	for _, err := range []error{err, CheckSize(n), CheckGoSize(n)} {
		if !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v", err)
		}
	}
	if err := CheckSize(leastCheckedSize); err != nil {
		t.Error(err)
	}
}
