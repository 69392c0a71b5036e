package hugepage

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard/internal/sys/vmem"
)

const (
	// usualSmallFetch stands in for the time of 2 MiB of small pages until that is measured.
	usualSmallFetch = 700 * time.Microsecond

	longestPause = 64
)

// A Pacer fetches memory for an owner that takes huge pages in order to grow faster. They can be
// the slower kind: the kernel may have to compact memory for each, and a virtual machine may
// have given its free huge pages to its host, though not its small ones. So after a huge page that
// took longer than small ones do, a Pacer takes small ones, for twice as long each time.
//
// Any goroutine may call it. Calls that overlap only blur its figures.
type Pacer struct {
	smallFetch  atomic.Int64 // the time of the last one
	pause, left atomic.Int32 // in fetches
}

// Fetch is the package's Fetch, or else makes the page resident in small pages.
func (p *Pacer) Fetch(page []byte) {
	start := time.Now()
	if p.isPaused() {
		vmem.Populate(page)
		p.smallFetch.Store(int64(time.Since(start)))
	} else {
		Fetch(page)
		p.noteHuge(time.Since(start))
	}
}

// isPaused counts one fetch of a pause.
func (p *Pacer) isPaused() bool { return p.left.Load() > 0 && p.left.Add(-1) >= 0 }

func (p *Pacer) noteHuge(took time.Duration) {
	var pause int32
	// Where Populate is refused it takes no time, and says nothing of the faults that follow.
	if small := cmp.Or(time.Duration(p.smallFetch.Load()), usualSmallFetch); took > max(small, usualSmallFetch/2) {
		pause = min(max(2*p.pause.Load(), 1), longestPause)
	}
	p.pause.Store(pause)
	p.left.Store(pause)
}
