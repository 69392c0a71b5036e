package records

import (
	"slices"
	"sync"

	"github.com/memyard/memyard/internal/engine/recsort"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A workerPool sorts the strips that are in memory. Only the goroutine that has the store
// to itself calls it. That goroutine is the first worker; the others are goroutines
// that run while strips are waiting.
type workerPool struct {
	order   recsort.Order
	memory  *memory
	runners *callbackRunners
	workers []*worker
	jobs    []*job // oldest first
	running sync.WaitGroup

	mu      invariant.Mutex[invariant.Leaf]
	waiting []*job
	failure error // halts sorting until it has been reported
}

type worker struct {
	scratch []byte // two chunks; merges borrow them while no strip is waiting
	sorter  *recsort.Sorter
	busy    bool // guarded by workerPool.mu
}

// A job is one strip, as far as it has been sorted.
type job struct {
	strip    []byte
	runs     []recsort.Run
	unsorted []byte // follows runs
}

func newJob(strip []byte) *job { return &job{strip: strip, unsorted: slices.Clip(strip)} }

// adjoins reports whether next starts where strip ends, in the same chunk.
func adjoins(strip, next []byte) bool {
	return cap(strip) > len(strip) && &strip[:len(strip)+1][len(strip)] == &next[0]
}

// addWorkers adds workers, as far as memory allows, until there are n. It fails only if
// there is then none.
func (c *workerPool) addWorkers(n int) error {
	for chunk := c.memory.chunk; len(c.workers) < min(n, c.memory.workers); {
		alloc, need, u := c.memory.allocOnce, account.IfRoom, optional
		if len(c.workers) == 0 {
			alloc, need, u = c.memory.alloc, 0, essential
		}
		scratch, err := alloc(2*int64(chunk), need, u)
		if err != nil && len(c.workers) == 0 {
			return err
		} else if err != nil {
			break
		}
		c.workers = append(c.workers, &worker{scratch: scratch, sorter: recsort.NewSorter(c.order, scratch[:chunk], scratch[chunk:])})
	}
	return nil
}

// removeWorkers frees the scratch of all but keep workers, and reports whether there
// were more. The pool has no strips, and no merge is under way.
func (c *workerPool) removeWorkers(keep int) bool {
	if len(c.workers) <= keep {
		return false
	}
	for len(c.workers) > keep {
		c.memory.giveBack(pop(&c.workers).scratch)
	}
	return true
}

func (c *workerPool) add(records []byte) {
	j := newJob(records)
	c.jobs = append(c.jobs, j)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, j)
}

// joinLastStrips makes one job of the newest strips, as long as they lie side by side
// and the older is at most twice the size of those after it. It reports whether there
// were such. No job is waiting or being sorted.
//
// Each scan seals a strip, so a user who alternates appends and scans would otherwise
// merge a run for each append. This leaves logarithmically many in a chunk, and sorts a
// record again only when its strip grows by half.
func (c *workerPool) joinLastStrips() bool {
	if len(c.jobs) == 0 {
		return false
	}
	first := len(c.jobs) - 1
	joined := c.jobs[first].strip
	for ; first > 0; first-- {
		older := c.jobs[first-1].strip
		if !adjoins(older, joined) || len(older) > 2*len(joined) {
			break
		}
		joined = older[:len(older)+len(joined)]
	}
	if first == len(c.jobs)-1 {
		return false
	}
	c.jobs = slices.Delete(c.jobs, first, len(c.jobs))
	c.add(joined)
	return true
}

// sortBacklog starts workers on the waiting strips. The caller sorts one only if they
// fall behind by more than lag strips each, because that blocks Append.
func (c *workerPool) sortBacklog(lag int) error {
	if err := c.addWorkers(1); err != nil {
		return err
	}
	c.startWorkers(0)
	c.sortDownTo(c.workers[0], lag*(len(c.workers)-1))
	return c.report()
}

// finish returns all the records as sorted runs, oldest first, unless
// interrupted returns an error on the way.
func (c *workerPool) finish(interrupted func() error) ([]recsort.Run, error) {
	c.startWorkers(1)
	for c.sortOne(c.workers[0], 0) {
		if err := interrupted(); err != nil {
			return nil, err
		}
	}
	c.running.Wait()
	if err := c.report(); err != nil {
		return nil, err
	}
	if c.joinLastStrips() {
		return c.finish(interrupted)
	}
	var runs []recsort.Run
	for _, j := range c.jobs {
		invariant.Check(len(j.unsorted) == 0, "every strip is sorted before a merge")
		runs = append(runs, j.runs...)
	}
	return runs, nil
}

// forget drops the strips, after waiting for the workers to leave them.
func (c *workerPool) forget() {
	c.mu.Lock()
	c.waiting = nil
	c.mu.Unlock()
	c.running.Wait()
	c.jobs, c.waiting, c.failure = nil, nil, nil
}

// report returns a failure once. The strip that caused it is then tried again.
func (c *workerPool) report() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err, c.failure = c.failure, nil
	return err
}

// startWorkers starts a worker for each waiting strip, except for keep strips that the
// caller will sort.
func (c *workerPool) startWorkers(keep int) {
	c.mu.Lock()
	wanted := len(c.waiting) - keep
	c.mu.Unlock()
	for i := 1; wanted > 0; i++ {
		if _ = c.addWorkers(i + 1); i >= len(c.workers) {
			return
		}
		if w := c.workers[i]; c.markBusy(w) {
			wanted--
			c.runners.start(&c.running, func() {
				defer c.markIdle(w)
				c.sortDownTo(w, 0)
			})
		}
	}
}

func (c *workerPool) markBusy(w *worker) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasFree := !w.busy
	w.busy = true
	return wasFree
}

func (c *workerPool) markIdle(w *worker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.busy = false
}

func (c *workerPool) sortDownTo(w *worker, leave int) {
	for tried := true; tried; {
		tried = c.sortOne(w, leave)
	}
}

// sortOne sorts a strip if more than leave are waiting, and reports whether
// it tried. It takes the newest, which is the likeliest to be in the cache.
func (c *workerPool) sortOne(w *worker, leave int) bool {
	c.mu.Lock()
	if len(c.waiting) <= leave || c.failure != nil {
		c.mu.Unlock()
		return false
	}
	j := pop(&c.waiting)
	c.mu.Unlock()

	var err error
	defer func() {
		if err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.waiting, c.failure = append(c.waiting, j), err
		}
	}()
	catchPanic(&err, func() error {
		for len(j.unsorted) > 0 {
			run := w.sorter.Sort(j.unsorted)
			j.runs, j.unsorted = append(j.runs, run), j.unsorted[len(run.Data):]
		}
		return nil
	})
	return true
}
