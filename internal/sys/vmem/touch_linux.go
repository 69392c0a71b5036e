package vmem

import "golang.org/x/sys/unix"

// TouchAsHugePage makes one aligned, committed and untouched huge page resident,
// or its first small page if the kernel declines. It then turns huge pages off for
// the range, or khugepaged would later refill the parts that Decommit gives back.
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
