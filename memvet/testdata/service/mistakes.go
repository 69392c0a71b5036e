package service

import (
	"container/list"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/intern"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offcache"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/records"
)

func throughVariables(s *server, name string) {
	current.Load().byName[name].Views++      // want "store into the frozen result of Copy at line \\d+ of correct.go"
	sort.Sort(byPrice(latest().products))    // want "frozen"
	(*prices.Load())[name] = 1               // want "frozen"
	stock[name]--                            // want "frozen"
	s.settings.Load().(*product).Name = name // want "frozen"
	defaults.Tags[0] = name                  // want "interned"
	s.releases.Use(func(r *release) {
		slices.Sort(r.notes) // want "frozen"
	})
}

func throughTheStandardLibrary(name string, data []byte, r io.Reader) {
	p := latest().byName[name]
	json.Unmarshal(data, p)                  // want "frozen"
	json.NewDecoder(r).Decode(&p.Tags)       // want "frozen"
	io.ReadFull(r, p.Digest)                 // want "frozen"
	binary.BigEndian.PutUint32(p.Digest, 1)  // want "frozen"
	atomic.AddInt64(&p.Views, 1)             // want "frozen"
	p.Headers.Set("Age", "0")                // want "frozen"
	fmt.Println(slices.Compact(p.Tags))      // want "frozen"
	fmt.Println(append(p.Tags[:0], "first")) // want "frozen"
}

type lockedIndex struct {
	mu     sync.Mutex
	uses   int
	counts map[string]int
}

func behindALock(x *lockedIndex) {
	x, _ = frozen.Copy(x, frozen.Options{})
	x.mu.Lock()
	defer x.mu.Unlock()
	x.uses++
	x.counts["a"]++ // want "frozen"
}

func thrownAway(c *catalogue, p *product) (*catalogue, *product, error) {
	if _, err := frozen.Copy(c, frozen.Options{}); err != nil { // want "the result of Copy is thrown away"
		return nil, nil, err
	}
	intern.Value(table, p) // want "the result of Value is thrown away"
	return c, p, nil
}

func lostThroughAPointer(m *offmap.Concurrent[string, *session], token string) {
	if s, ok := m.Get(token); ok && s.User != "" {
		s.Visits++ // want "this change is lost, since Get at line \\d+ gives a copy"
	}
}

func lostInAStruct(c *offcache.Typed[string, session], token, item string) {
	s, _ := c.Get(token)
	s.Cart = append(s.Cart, item) // want "is lost"
}

func lostInAMap(c *offcache.Typed[string, session], token, item string) {
	s, _ := c.Get(token)
	s.Seen[item] = true // want "is lost"
}

func lostInALoop(m *offmap.Concurrent[string, *session]) {
	for _, s := range m.All() {
		s.Visits = 0 // want "is lost, since All"
	}
}

func deletesItsOwnKey(m *offmap.Concurrent[string, session], token string) error {
	return m.Update(token, func(s *session, _ bool) bool {
		if s.Visits > 9 {
			m.Delete(token) // want "Delete of the key that Update at line \\d+ holds panics; .* return false"
		}
		return true
	})
}

func writesInsideUpdate(m *offmap.Map[int, int]) error {
	return m.Update(1, func(n *int, _ bool) bool {
		return m.Set(2, *n) == nil // want "Set inside the callback of Update"
	})
}

func neverClosed(ids []int) int {
	seen := offmap.New[int, bool](offmap.Options{}) // want "leak: the result of New is never given back; call Close"
	for _, id := range ids {
		seen.Set(id, true)
	}
	return seen.Len()
}

func notClosedAfterAnError(lines [][]byte) error {
	b, err := records.NewBuffer(records.Options{}) // want "not given back before the return at line \\d+; call Close"
	if err != nil {
		return err
	}
	for _, line := range lines {
		if err := b.Append(line); err != nil {
			return err
		}
	}
	return b.Close()
}

func heapNotClosed(r io.Reader) (int, error) {
	h := malloc.NewHeap(malloc.Options{}) // want "call Close"
	return r.Read(h.Alloc(4096))
}

func inAnError(p *bytepool.Pool) error {
	return p.Borrow(64, func(b []byte) error {
		return &lineError{b} // want "the error keeps memory that is valid only until the callback of Borrow returns"
	})
}

func inAWrappedError(ctx context.Context, s *records.Sorter) error {
	for record := range s.Sorted(ctx) {
		if len(record) < 8 {
			return fmt.Errorf("sorting: %w", &lineError{record}) // want "loop over Sorted"
		}
	}
	return nil
}

func asAnErrorsText(pool *arena.Pool, line []byte) error {
	a := pool.Get()
	defer pool.Put(a)
	return errors.New(a.CloneToString(line)) // want "returned past the deferred Put"
}

func inContainers(m *offmap.Bytes, key []byte, queue *list.List) {
	m.View(key, func(value []byte) { recent.Store(string(key), value) }) // want "memory is kept"
	m.View(key, func(value []byte) { queue.PushBack(value) })            // want "memory is kept"
}

func pastUse(index *memyard.Current[*offmap.Bytes]) (kept *offmap.Bytes) {
	index.Use(func(m *offmap.Bytes) { kept = m }) // want "callback of Use"
	return kept
}
