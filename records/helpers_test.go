package records

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/records/internal/spill"
)

var leastLimit = int64(16 * vmem.PageSize())

// A subject is a Buffer or a Sorter, with the model that it must agree with.
type subject struct {
	owner
	t       *testing.T
	store   *store
	scan    func() iter.Seq2[[]byte, error]
	compare func(x, y []byte) int // nil for a Buffer
	model   [][]byte
}

type owner interface {
	Append([]byte) error
	AppendFunc(int, func([]byte)) error
	AppendBatch([][]byte) (int, error)
	Len() int64
	Stats() Stats
	Reset() error
	Trim()
	Close() error
}

func newBuffer(t *testing.T, o Options) *subject {
	t.Helper()
	b, err := NewBuffer(o)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return &subject{owner: b, t: t, store: b.store, scan: b.All}
}

func newSorter(t *testing.T, o Options, order Order) *subject {
	t.Helper()
	s, err := NewSorter(o, order)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return &subject{
		owner: s, t: t, store: s.store,
		scan:    func() iter.Seq2[[]byte, error] { return s.Sorted(t.Context()) },
		compare: func(x, y []byte) int { return s.order.CompareKeys(s.order.KeyOf(x), s.order.KeyOf(y)) },
	}
}

// forBoth runs a test on a Buffer and on a Sorter whose keys often tie.
func forBoth(t *testing.T, test func(t *testing.T, open func(Options) *subject)) {
	t.Run("Buffer", func(t *testing.T) { test(t, func(o Options) *subject { return newBuffer(t, o) }) })
	t.Run("Sorter", func(t *testing.T) {
		test(t, func(o Options) *subject { return newSorter(t, o, Order{Key: firstByte}) })
	})
}

// fullOrShort returns the size of a test: the second under -short.
func fullOrShort[N int | int64 | uint64](full, short N) N {
	if testing.Short() {
		return short
	}
	return full
}

func firstByte(record []byte) []byte { return record[:min(len(record), 1)] }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func randomRecord(rng *rand.Rand, n int) []byte {
	record := bytes.Repeat([]byte{byte(rng.Uint32())}, n)
	for i := range min(n, 6) {
		record[i] = byte(rng.Uint32())
	}
	return record
}

func (s *subject) add(record []byte) error {
	err := s.Append(record)
	if err == nil {
		s.model = append(s.model, record)
	}
	return err
}

// fill appends about size bytes in records of n, and stops at the first error.
func (s *subject) fill(size int64, n int) error {
	rng := rand.New(rand.NewPCG(uint64(len(s.model)), 0))
	for ; size > 0; size -= int64(n) {
		if err := s.add(randomRecord(rng, n)); err != nil {
			return err
		}
	}
	return nil
}

func collect(records iter.Seq2[[]byte, error]) (got [][]byte, err error) {
	for record, err := range records {
		if err != nil {
			return got, err
		}
		if cap(record) != len(record) {
			return got, errors.New("a record has spare capacity")
		}
		got = append(got, bytes.Clone(record))
	}
	return got, nil
}

func (s *subject) scanError() error {
	_, err := collect(s.scan())
	return err
}

func (s *subject) check() {
	s.t.Helper()
	got, err := collect(s.scan())
	must(s.t, err)
	if s.compare != nil {
		slices.SortStableFunc(s.model, s.compare)
	}
	if !slices.EqualFunc(got, s.model, bytes.Equal) || s.Len() != int64(len(got)) {
		s.t.Fatalf("the %d records (Len %d) differ from the model's %d", len(got), s.Len(), len(s.model))
	}
}

// A disk is a spill file in memory that fails on demand.
type disk struct {
	mu       sync.Mutex
	data     []byte
	capacity int // 0 means no limit
	calls    int
	failAt   int // which call fails, counted from 1
	isOpen   bool
	written  int64
}

var (
	errDiskFull = errors.New("no space left on device")
	errInjected = errors.New("input/output error")
)

func (s *subject) on(d *disk) *subject {
	s.store.file.Open = func() (spill.Handle, error) {
		return d, d.call(func() { d.isOpen, d.data = true, nil })
	}
	return s
}

func (d *disk) call(do func()) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.calls++; d.calls == d.failAt {
		return errInjected
	}
	do()
	return nil
}

func (d *disk) WriteAt(b []byte, at int64) (n int, err error) {
	err = d.call(func() {
		end := int(at) + len(b)
		if d.capacity > 0 {
			end = min(end, d.capacity)
		}
		if end > cap(d.data) { // Doubling copies less than append, which matters under -race.
			d.data = append(make([]byte, 0, 2*end), d.data...)
		}
		d.data = d.data[:max(end, len(d.data))]
		n = copy(d.data[at:end], b)
		d.written += int64(n)
	})
	if err == nil && n < len(b) {
		err = errDiskFull
	}
	return n, err
}

func (d *disk) ReadAt(b []byte, at int64) (n int, err error) {
	err = d.call(func() { n = copy(b, d.data[min(int(at), len(d.data)):]) })
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return n, err
}

func (d *disk) Truncate(size int64) error {
	return d.call(func() { d.data = d.data[:min(int(size), len(d.data))] })
}

func (d *disk) Close() error {
	d.isOpen = false
	return d.call(func() {})
}
