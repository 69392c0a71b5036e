package vmem

import (
	"bytes"
	"os"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// NewHeapBlock returns n zero bytes of the Go heap, as one object without pointers.
// Call filled once they have been written.
//
// make would zero a large block on one goroutine, a small page at a time. Here the
// kernel zeroes it in huge pages, on whichever goroutine first touches each.
func NewHeapBlock(n int) (block []byte, filled func()) {
	if n < 4*HugePageSize || !HasHugePages() {
		return make([]byte, n), func() {}
	}
	// strings.Builder is the one public way to memory that the runtime has not zeroed.
	var unzeroed strings.Builder
	unzeroed.Grow(n)
	unzeroed.WriteByte(0)
	block = unsafe.Slice(unsafe.StringData(unzeroed.String()), n)

	start := xunsafe.Padding(block, HugePageSize)
	end := start + xunsafe.AlignDown(n-start, HugePageSize)
	huge := block[start:end]
	clear(block[:start])
	clear(block[end:])
	if unix.Madvise(huge, unix.MADV_DONTNEED) != nil { // as for locked memory
		clear(huge)
	}
	if !hugePagesNeedAdvice() {
		return block, func() {}
	}
	// The pages stay huge once the advice is withdrawn, and what Go later keeps at
	// these addresses gets small pages as it would have.
	UseHugePages(huge)
	return block, func() { AvoidHugePages(huge) }
}

var hugePagesNeedAdvice = sync.OnceValue(func() bool {
	mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return bytes.Contains(mode, []byte("[madvise]"))
})
