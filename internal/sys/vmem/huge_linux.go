package vmem

import (
	"bytes"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Package hugepage decides when owners make these calls.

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

// AvoidHugePages undoes UseHugePages, and leaves the huge pages that are there. Every mapping
// starts so, or a system set to "always" would make 2 MiB resident for one touched byte.
func AvoidHugePages(mapping []byte) { _ = unix.Madvise(mapping, unix.MADV_NOHUGEPAGE) }

// SplitHugePage turns the huge page in which an OS page lies, if any, into small ones. That
// OS page may lose its bytes. The kernel splits for MADV_FREE at once, unlike for MADV_DONTNEED.
func SplitHugePage(unused []byte) { _ = unix.Madvise(unused, unix.MADV_FREE) }
