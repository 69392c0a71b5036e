package records

import (
	"slices"
	"sync"

	"github.com/memyard/memyard/internal/engine/recsort"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A crew sorts the strips that are in memory. Only the goroutine that has the store
// to itself calls it. That goroutine is the first worker; the others are goroutines
// that run while strips are waiting.
type crew struct {
	order   recsort.Order
	memory  *memory
	workers []*worker
	jobs    []*job // oldest first
	running sync.WaitGroup

	mu      invariant.Mutex[invariant.RecordCrew]
	waiting []*job
	failure error // halts sorting until it has been reported
}

type worker struct {
	scratch []byte // two chunks; merges borrow them while no strip is waiting
	sorter  *recsort.Sorter
	busy    bool // guarded by crew.mu
}

// A job is one strip, as far as it has been sorted.
type job struct {
	runs     []recsort.Run
	unsorted []byte // follows runs
}

// hire adds workers, as far as memory allows, until there are n. It fails only if
// there is then none.
func (c *crew) hire(n int) error {
	for chunk := c.memory.chunk; len(c.workers) < min(n, c.memory.workers); {
		alloc := c.memory.allocOnce
		if len(c.workers) == 0 {
			alloc = c.memory.alloc
		}
		scratch, err := alloc(2*int64(chunk), 0)
		if err != nil && len(c.workers) == 0 {
			return err
		} else if err != nil {
			break
		}
		c.workers = append(c.workers, &worker{scratch: scratch, sorter: recsort.NewSorter(c.order, scratch[:chunk], scratch[chunk:])})
	}
	return nil
}

// dismiss frees the scratch of all but keep workers, and reports whether there
// were more. The crew has no strips, and no merge is under way.
func (c *crew) dismiss(keep int) bool {
	if len(c.workers) <= keep {
		return false
	}
	for _, w := range c.workers[keep:] {
		c.memory.free(w.scratch)
	}
	c.workers = slices.Delete(c.workers, keep, len(c.workers))
	return true
}

func (c *crew) add(records []byte) {
	s := &job{unsorted: records}
	c.jobs = append(c.jobs, s)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, s)
}

// keepUp starts workers on the waiting strips. The caller sorts one only if they
// fall behind, because that blocks Append.
func (c *crew) keepUp() error {
	if err := c.hire(1); err != nil {
		return err
	}
	c.wake(0)
	c.sortDownTo(c.workers[0], 2*(len(c.workers)-1))
	return c.report()
}

// finish returns all the records as sorted runs, oldest first, unless
// interrupted returns an error on the way.
func (c *crew) finish(interrupted func() error) ([]recsort.Run, error) {
	c.wake(1)
	for c.sortOne(c.workers[0], 0) {
		if err := interrupted(); err != nil {
			return nil, err
		}
	}
	c.running.Wait()
	if err := c.report(); err != nil {
		return nil, err
	}
	var runs []recsort.Run
	for _, s := range c.jobs {
		runs = append(runs, s.runs...)
	}
	return runs, nil
}

// forget drops the strips, after waiting for the workers to leave them.
func (c *crew) forget() {
	c.mu.Lock()
	c.waiting = nil
	c.mu.Unlock()
	c.running.Wait()
	c.jobs, c.waiting, c.failure = nil, nil, nil
}

// report returns a failure once. The strip that caused it is then tried again.
func (c *crew) report() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err, c.failure = c.failure, nil
	return err
}

// wake starts a worker for each waiting strip, except for keep strips that the
// caller will sort.
func (c *crew) wake(keep int) {
	c.mu.Lock()
	wanted := len(c.waiting) - keep
	c.mu.Unlock()
	for i := 1; wanted > 0; i++ {
		if _ = c.hire(i + 1); i >= len(c.workers) {
			return
		}
		if w := c.workers[i]; c.claim(w) {
			wanted--
			c.running.Go(func() {
				defer c.rest(w)
				c.sortDownTo(w, 0)
			})
		}
	}
}

func (c *crew) claim(w *worker) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasFree := !w.busy
	w.busy = true
	return wasFree
}

func (c *crew) rest(w *worker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.busy = false
}

func (c *crew) sortDownTo(w *worker, leave int) {
	for tried := true; tried; {
		tried = c.sortOne(w, leave)
	}
}

// sortOne sorts a strip if more than leave are waiting, and reports whether
// it tried. It takes the newest, which is the likeliest to be in the cache.
func (c *crew) sortOne(w *worker, leave int) bool {
	c.mu.Lock()
	if len(c.waiting) <= leave || c.failure != nil {
		c.mu.Unlock()
		return false
	}
	s := c.waiting[len(c.waiting)-1]
	c.waiting = c.waiting[:len(c.waiting)-1]
	c.mu.Unlock()

	var err error
	defer func() {
		if err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.waiting, c.failure = append(c.waiting, s), err
		}
	}()
	guard(&err, func() error {
		for len(s.unsorted) > 0 {
			run := w.sorter.Sort(s.unsorted)
			s.runs, s.unsorted = append(s.runs, run), s.unsorted[len(run.Data):]
		}
		return nil
	})
	return true
}
