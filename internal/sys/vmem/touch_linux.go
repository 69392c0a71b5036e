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

// LooksWritten guesses whether all of some committed pages, which nobody may be writing,
// have been written. It reads two of them, and takes any byte but 0 as a sign. It is
// false where [Populate] does nothing.
func LooksWritten(pages []byte) bool {
	size := PageSize()
	third := len(pages) / size / 3 * size
	return IsMapped && !isZero(pages[third:][:size]) && !isZero(pages[2*third:][:size])
}
