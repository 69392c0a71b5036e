package vmem

import "golang.org/x/sys/unix"

// TouchAsHugePage makes one aligned, committed and untouched huge page resident,
// or its first small page if the kernel declines. The advice is then withdrawn,
// because the kernel would in time fill again what Decommit takes out of it.
func TouchAsHugePage(page []byte) {
	if IsMapped {
		UseHugePages(page)
		page[0] = 0
		avoidHugePages(page)
	}
}

// Populate makes committed pages resident in one call, which is cheaper than a
// fault for each. It is a hint: kernels before 5.14 refuse it.
func Populate(pages []byte) {
	if IsMapped {
		_ = unix.Madvise(pages, unix.MADV_POPULATE_WRITE)
	}
}
