package frozen

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A task is values, or parts of a map, that a walk has found and not yet visited.
// Walks keep tasks on a stack of their own, so a chain may be of any length.
//
// Its addresses are numbers. That is safe because the root of each walk is on the
// heap and kept alive, and a copy is linked to its parent before it has a task.
type task struct {
	layout   *layout
	src, dst uintptr
	first    int // of a map's parts
	count    int // of values or parts; 0 for a map that has not been looked at
	filling  *lateMap
}

func (t *task) source() unsafe.Pointer { return xunsafe.Pointer(t.src) }

// A stack is one worker's tasks.
type stack struct {
	tasks  []task
	effort int // since it last offered tasks to others
}

func (s *stack) push(t task) { s.tasks = append(s.tasks, t) }

const (
	batchSize      = 32       // tasks whose cache misses overlap
	effortPerOffer = 4096     // about the values to visit between offers
	mostTaskBytes  = 32 << 10 // a longer slice is split
)

// takeFirst cuts a large task down, and pushes the rest in halves for others to take.
func (s *stack) takeFirst(t *task) {
	for t.count > 1 && (t.layout.role == ofMap || uintptr(t.count)*t.layout.size > mostTaskBytes) {
		rest := *t
		t.count /= 2
		rest.count -= t.count
		if t.layout.role == ofMap {
			rest.first += t.count
		} else {
			rest.src += uintptr(t.count) * t.layout.size
			rest.dst += uintptr(t.count) * t.layout.size
		}
		s.push(rest)
		s.effort += effortPerOffer / 4
	}
}

// A worker visits tasks, and pushes those that they lead to on its own stack.
type worker interface {
	own() *stack
	visit(batch []task)
}

func (s *stack) own() *stack { return s }

// A crew shares a walk among goroutines. It starts each only when there are tasks to
// spare, so a small value costs none.
type crew struct {
	hire   func() worker // called under mu
	wanted atomic.Bool   // a worker is idle, or one more may start
	failed atomic.Bool

	mu            sync.Mutex
	changed       sync.Cond
	offered       []task
	vacancies     int
	working, idle int
	panicked      any
	helpers       sync.WaitGroup
}

// walk runs until no worker has a task. A panic in any of them is raised here.
func walk(first worker, workers int, hire func() worker) {
	c := &crew{hire: hire, vacancies: workers - 1, working: 1}
	c.changed.L = &c.mu
	c.wanted.Store(c.vacancies > 0)
	c.work(first)
	c.helpers.Wait()
	if c.panicked != nil {
		panic(c.panicked)
	}
}

func (c *crew) work(w worker) {
	defer func() {
		if p := recover(); p != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.panicked = p
			c.failed.Store(true)
			c.changed.Broadcast()
		}
	}()
	s := w.own()
	var room [batchSize]task
	for !c.failed.Load() && (len(s.tasks) > 0 || c.await(s)) {
		rest := max(len(s.tasks)-batchSize, 0)
		batch := room[:copy(room[:], s.tasks[rest:])]
		s.tasks = s.tasks[:rest]
		for i := range batch {
			s.takeFirst(&batch[i])
			s.effort += 1 + batch[i].count
		}
		w.visit(batch)
		if s.effort >= effortPerOffer && len(s.tasks) > 1 && c.wanted.Load() {
			c.offer(s)
		}
	}
}

// offer gives away every other task, so both sides get large ones and small.
func (c *crew) offer(s *stack) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := s.tasks[:0]
	for i, t := range s.tasks {
		if i%2 == 0 {
			c.offered = append(c.offered, t)
		} else {
			kept = append(kept, t)
		}
	}
	s.tasks, s.effort = kept, 0
	if c.idle > 0 {
		c.changed.Signal()
	} else if c.vacancies > 0 {
		c.vacancies--
		c.working++
		w := c.hire()
		c.helpers.Go(func() { c.work(w) })
	}
	c.wanted.Store(c.idle > 1 || c.vacancies > 0)
}

// await reports whether it got s more tasks before the walk ended.
func (c *crew) await(s *stack) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.working--
	for len(c.offered) == 0 {
		if c.working == 0 || c.failed.Load() {
			c.changed.Broadcast()
			return false
		}
		c.idle++
		c.wanted.Store(true)
		c.changed.Wait()
		c.idle--
	}
	c.working++
	s.tasks, c.offered = c.offered, s.tasks
	return true
}

// inParallel calls do for each number below n, on up to so many goroutines, each
// with a number of its own. A panic in any of them is raised here.
func inParallel(n, workers int, do func(worker, i int)) {
	if min(n, workers) <= 1 {
		for i := range n {
			do(0, i)
		}
		return
	}
	var (
		next     atomic.Int64
		panicked atomic.Pointer[any]
		helpers  sync.WaitGroup
	)
	work := func(worker int) {
		defer func() {
			if p := recover(); p != nil {
				panicked.CompareAndSwap(nil, &p)
			}
		}()
		for i := next.Add(1) - 1; i < int64(n) && panicked.Load() == nil; i = next.Add(1) - 1 {
			do(worker, int(i))
		}
	}
	for worker := 1; worker < min(n, workers); worker++ {
		helpers.Go(func() { work(worker) })
	}
	work(0)
	helpers.Wait()
	if p := panicked.Load(); p != nil {
		panic(*p)
	}
}

// workersFor returns how many goroutines so many bytes are worth.
func workersFor(bytes uint64) int {
	return int(min(bytes>>20+1, uint64(runtime.GOMAXPROCS(0))))
}
