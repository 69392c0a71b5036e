package intern

import (
	"slices"
	"sync"

	"github.com/memyard/memyard/intern"
)

type limits struct{ cpu int }

type counter struct {
	mu     sync.Mutex
	hits   int
	byName map[string]int
}

type connection struct{ uses int }

func (*connection) Close() error { return nil }

type hook struct {
	run   func()
	calls int
}

type job struct {
	name    string
	args    []string
	labels  map[string]string
	limits  *limits
	own     *limits `memyard:"keep"`
	counter *counter
	conn    *connection
	hook    *hook
}

func (j *job) rename(name string) { j.name = name }

func (j *job) deepCopy() *job { return intern.Clone(j) }

func stores(table *intern.Table, j *job) {
	j = intern.Value(table, j)
	j.limits.cpu++        // want "store into the interned result of Value at line 43, which other values may share; change the value before interning it, or a copy from intern.Clone"
	j.labels["a"] = "b"   // want "interned"
	delete(j.labels, "a") // want "interned"
	slices.Sort(j.args)   // want "interned"
	j.rename("other")     // want "interned"
}

func transformed(table *intern.Table, object any) (any, error) {
	object, err := table.Transform(object)
	if err != nil {
		return nil, err
	}
	if j, ok := object.(*job); ok {
		j.labels = nil // want "interned result of Transform"
	}
	return object, nil
}

func byValue(table *intern.Table, decoded job) job {
	j := intern.Value(table, decoded)
	j.args[0] = "-v" // want "interned"
	j.name = "the struct is the caller's own"
	j.args = append(j.args, "append copies")
	return j
}

func before(table *intern.Table, object any) (any, error) {
	object.(*job).labels = nil
	return table.Transform(object)
}

func copies(table *intern.Table, j *job) *job {
	j = intern.Value(table, j)
	j.deepCopy().limits.cpu++
	j = intern.Clone(j)
	j.labels["a"] = "b"
	return intern.Value(table, j)
}

func containers(table *intern.Table, jobs []*job, byName map[string]*job) {
	for i := range jobs {
		jobs[i].name = "before"
		jobs[i] = intern.Value(table, jobs[i])
		byName[jobs[i].name] = jobs[i]
	}
	jobs[0] = nil
	slices.Reverse(jobs)
}

func leftAsItIs(table *intern.Table, j *job, c *counter) {
	j = intern.Value(table, j)
	j.own.cpu++
	j.counter.mu.Lock()
	j.counter.hits++
	j.counter.byName[j.name]++
	j.counter.mu.Unlock()
	j.conn.uses++
	j.hook.calls++
	intern.Value(table, c).hits++
}
