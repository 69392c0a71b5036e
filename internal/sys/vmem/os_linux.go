package vmem

import (
	"bytes"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// osDecommit does not use MADV_FREE, which leaves RSS and the old bytes in place.
func osDecommit(pages []byte) error { return unix.Madvise(pages, unix.MADV_DONTNEED) }

// osZero writes to the resident pages, which is many times cheaper than
// faulting them in again. The others are untouched or swapped out, so they are
// discarded, not skipped.
func osZero(pages []byte) {
	page := PageSize()
	stride := page / os.Getpagesize() // 1, unless pages are simulated
	var status [1024]byte
	for len(pages) > 0 {
		count := min(len(pages)/page, len(status)/stride)
		_, _, errno := unix.Syscall(unix.SYS_MINCORE,
			uintptr(unsafe.Pointer(&pages[0])), uintptr(count*page), uintptr(unsafe.Pointer(&status)))
		if errno != 0 {
			Discard(pages)
			return
		}
		for start, end := 0, 0; start < count; start = end {
			resident := status[start*stride] & 1
			for end < count && status[end*stride]&1 == resident {
				end++
			}
			if run := pages[start*page : end*page]; resident != 0 {
				clear(run)
			} else {
				Discard(run)
			}
		}
		pages = pages[count*page:]
	}
}

// HasHugePages reports whether UseHugePages can have any effect.
func HasHugePages() bool { return IsMapped && simulatedPageSize == "" && hugePagesEnabled() }

var hugePagesEnabled = sync.OnceValue(func() bool {
	const dir = "/sys/kernel/mm/transparent_hugepage/"
	mode, _ := os.ReadFile(dir + "enabled")
	size, _ := os.ReadFile(dir + "hpage_pmd_size")
	return !bytes.Contains(mode, []byte("[never]")) && string(bytes.TrimSpace(size)) == strconv.Itoa(HugePageSize)
})

// UseHugePages asks for huge pages in a mapping. The kernel may still decline.
func UseHugePages(mapping []byte) {
	if IsMapped {
		_ = unix.Madvise(mapping, unix.MADV_HUGEPAGE)
	}
}

// avoidHugePages stops a system set to "always" from making 2 MiB resident for
// one touched byte.
func avoidHugePages(mapping []byte) { _ = unix.Madvise(mapping, unix.MADV_NOHUGEPAGE) }
