package service

import (
	"bytes"
	"container/list"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/intern"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offcache"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/records"
)

func cheapest() []*product {
	sorted := slices.Clone(latest().products)
	sort.Sort(byPrice(sorted))
	return sorted
}

func reprice(name string, price int) error {
	c := frozen.Thaw(current.Load())
	c.byName[name].Price = price
	c, err := frozen.Copy(c, frozen.Options{})
	if err == nil {
		current.Store(c)
	}
	return err
}

func withDiscount(name string, patch []byte) (product, error) {
	p := *latest().byName[name]
	p.Price /= 2
	p.Tags = append(p.Tags, "sale")
	p.Tags = append(p.Tags[:1:1], "new")
	p.Headers = p.Headers.Clone()
	p.Headers.Set("Age", "0")
	err := json.Unmarshal(patch, &p.Name)
	return p, err
}

func readsOnly(w io.Writer, name string) map[string]int {
	p := latest().byName[name]
	w.Write(p.Digest)
	json.NewEncoder(w).Encode(p)
	copy(make([]byte, 8), p.Digest)
	left := map[string]int{}
	maps.Copy(left, stock)
	left[name] = sort.SearchStrings(p.Tags, name)
	return left
}

var draft atomic.Pointer[catalogue]

func sometimesFrozen(c *catalogue, final bool) {
	if final {
		done, _ := frozen.Copy(c, frozen.Options{})
		draft.Store(done)
		return
	}
	draft.Store(c)
	draft.Load().products[0].Price++
}

var overrides map[string]int

func replacedThroughItsAddress() {
	overrides, _ = frozen.Copy(overrides, frozen.Options{})
	resetOverrides(&overrides)
}

func resetOverrides(m *map[string]int) {
	*m = map[string]int{}
	overrides["a"] = 1
}

type lazyIndex struct {
	once   sync.Once
	byName map[string]int
}

type entry struct {
	mu   sync.Mutex
	hits int
	note *string
}

type registry struct {
	lazy    *lazyIndex
	entries map[string]*entry
}

func partsThatStayOrdinary(r *registry, note *string) {
	r, _ = frozen.Copy(r, frozen.Options{})
	r.lazy.byName["a"] = 1
	r.entries["a"].hits++
	r.entries["a"].note = note
	r.entries["b"] = &entry{}
}

func mutableByRule(c *catalogue) {
	c, _ = frozen.Copy(c, frozen.Options{Rules: []frozen.Rule{frozen.Mutable("service.catalogue.byName")}})
	c.byName["a"] = nil
}

func onlyMeasured(c *catalogue) (*catalogue, frozen.Report) {
	var report frozen.Report
	frozen.Copy(c, frozen.Options{Report: &report})
	return c, report
}

func canBeFrozen(c *catalogue) bool {
	_, err := frozen.Copy(c, frozen.Options{})
	return err == nil
}

func fromDefaults(name string) *product {
	p := intern.Clone(defaults)
	p.Tags[0] = name
	return intern.Value(table, p)
}

func changedAndSet(m *offmap.Concurrent[string, *session], token string) error {
	s, ok := m.Get(token)
	if !ok {
		s = new(session)
	}
	s.Visits++
	return m.Set(token, s)
}

func redacted(c *offcache.Typed[string, session], token string, w io.Writer) error {
	s, _ := c.Get(token)
	s.User = ""
	delete(s.Seen, "admin")
	return json.NewEncoder(w).Encode(s)
}

func usedAsScratch(m *offmap.Concurrent[string, session], token string) int {
	s, _ := m.Get(token)
	s.Visits++
	return s.Visits
}

func countsElsewhere(m *offmap.Concurrent[string, *session], totals map[string]int, byVisits []int) {
	for _, s := range m.All() {
		totals[s.User] += s.Visits
		byVisits[s.Visits]++
	}
}

func savedByADefer(m *offmap.Concurrent[string, session], token string) {
	s, _ := m.Get(token)
	defer func() { m.Set(token, s) }()
	s.Visits++
}

func movesToAnotherKey(m, archive *offmap.Concurrent[string, session], from, to string) error {
	return m.Update(from, func(s *session, found bool) bool {
		archive.Delete(from)
		return found && m.Set(to, *s) != nil
	})
}

func buildsAnIndex(open func() ([][]byte, error)) (*offmap.Bytes, error) {
	m := offmap.NewBytes(offmap.Options{})
	lines, err := open()
	if err != nil {
		return nil, err
	}
	for _, line := range lines {
		if err := m.Set(line, nil); err != nil {
			m.Close()
			return nil, err
		}
	}
	return m, nil
}

func closesUnlessHandedOn(index *memyard.Current[*offmap.Bytes], key []byte) (err error) {
	m := offmap.NewBytes(offmap.Options{})
	defer func() {
		if err != nil {
			m.Close()
		}
	}()
	if err := m.Set(key, nil); err != nil {
		return err
	}
	return index.Replace(m)
}

func keptBehindAnother(key []byte) (*offmap.Values[int], *malloc.Local) {
	m, h := offmap.NewBytes(offmap.Options{}), malloc.NewHeap(malloc.Options{})
	m.Set(key, make([]byte, 8))
	h.Alloc(8)[0] = 1
	return offmap.ValuesOf[int](m), h.NewLocal()
}

func closedByTheCaller(line []byte) (*records.Buffer, func() error, error) {
	b, err := records.NewBuffer(records.Options{})
	if err != nil {
		return nil, nil, err
	}
	return b, b.Close, b.Append(line)
}

func errorsWithCopies(p *bytepool.Pool, r io.Reader) error {
	return p.Borrow(64, func(b []byte) error {
		if _, err := io.ReadFull(r, b); err != nil {
			return fmt.Errorf("reading %q: %w", b, err)
		}
		if b[0] == 0 {
			return fmt.Errorf("parsing: %v", &lineError{b})
		}
		return &lineError{bytes.Clone(b)}
	})
}

func containersOfCopies(m *offmap.Bytes, key []byte, queue *list.List, work func()) {
	m.View(key, func(value []byte) {
		recent.Store(string(key), len(value))
		queue.PushBack(bytes.Clone(value))
	})
	m.View(key, func(value []byte) {
		defer queue.Remove(queue.PushBack(value))
		work()
	})
}

func readsTheLatestIndex(index *memyard.Current[*offmap.Bytes], key []byte) (value []byte, n int) {
	index.Use(func(m *offmap.Bytes) {
		value, _ = m.Get(nil, key)
		n = m.Len()
	})
	return value, n
}
