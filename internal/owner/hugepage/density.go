package hugepage

import "github.com/memyard/memyard/internal/sys/vmem"

// IsDense guesses whether at least three quarters of size bytes are in use, by asking
// about the OS pages at a few offsets. It is for an owner whose users may touch as little of
// their memory as they like, and which therefore judges its next growth by the last.
func IsDense(size int, isUsed func(offset int) bool) bool {
	// Steps of the golden ratio spread evenly, and fall in with no size of block.
	const samples, golden = 32, 0x9e3779b9
	pages, unused := uint64(size/vmem.PageSize()), 0
	for i := uint32(1); i <= samples && unused <= samples/4; i++ {
		if !isUsed(int(uint64(i*golden)*pages>>32) * vmem.PageSize()) {
			unused++
		}
	}
	return unused <= samples/4
}
