package vmem

import (
	"fmt"
	"os"
	"strconv"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// simulatedPageSize is set by the linker's -X flag, to test as on an OS with pages
// of that many bytes. Mappings then start on such pages, there are no huge pages,
// and giving the OS part of a page is a panic. File mappings keep the real pages.
var simulatedPageSize string

var pageSize = choosePageSize()

func choosePageSize() int {
	actual := max(os.Getpagesize(), 4<<10)
	if simulatedPageSize == "" {
		return actual
	}
	size, _ := strconv.Atoi(simulatedPageSize)
	if size < actual || size&(size-1) != 0 {
		panic(fmt.Sprintf("vmem: cannot simulate pages of %q bytes on pages of %d", simulatedPageSize, actual))
	}
	return size
}

// PageSize returns the unit of Commit and Decommit: a power of two, at least 4 KiB.
func PageSize() int { return pageSize }

// checkRange comes before each call that gives the OS a range. With simulated pages
// it panics on a partial page, which a real OS would refuse or round outwards over
// its neighbours' bytes.
func checkRange(pages []byte) {
	invariant.MayBlock("calls the OS")
	if simulatedPageSize != "" && len(pages) > 0 && (xunsafe.Padding(pages, pageSize) != 0 || len(pages)%pageSize != 0) {
		panic(fmt.Sprintf("vmem: %d bytes at %#x are not whole pages of %d", len(pages), xunsafe.Address(pages), pageSize))
	}
}
