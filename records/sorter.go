package records

import (
	"context"
	"iter"
	"sync"

	"github.com/memyard/memyard/internal/engine/recsort"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/records/internal/spill"
)

// An Order says how a [Sorter] compares records. The zero value is bytewise.
//
// Key and Compare are called from several goroutines, at any time between the
// first Append and Reset or Close. They must not change or keep their arguments,
// or call the Sorter: a call that would wait for its own caller panics. A panic in
// any of the functions becomes a [PanicError] from a later Append or from Sorted.
// Inconsistent answers give every record once, in no particular order.
type Order struct {
	// Key returns the bytes to sort a record by; nil means all of them. It is
	// called several times for each record, so it is best a part of the record.
	// It must not be memory that a later call overwrites.
	Key func(record []byte) []byte

	// Compare orders keys as [bytes.Compare] does, which is what nil means.
	// Leaving it nil is several times faster.
	Compare func(x, y []byte) int

	// Combine, if set, makes Sorted give one record for each key. It folds the
	// records with that key from the left, in the order of appending, and is not
	// called for a key with one record. The result must have that key too.
	// It may be soFar, changed or appended to, or next, unchanged, or other bytes.
	// Only the goroutine that loops over Sorted calls it, anew in each loop.
	Combine func(soFar, next []byte) []byte
}

// A Sorter sorts records, in memory up to a limit and on disk beyond it. It owns
// copies of them until Reset or Close.
//
// Any goroutine may call it, so several can feed one sort. While a loop over
// Sorted runs, appending, Reset and a second loop fail with [ErrScanning].
// A copy panics at its first call.
type Sorter struct {
	_       [0]sync.Mutex // has go vet report a copy
	store   *store
	order   recsort.Order
	combine func(soFar, next []byte) []byte
	runs    []*spill.Run // oldest first
	sorting workerPool   // has the records that come after runs
	behind  *writeBehind // nil unless one has been started and not finished

	// isTyped says that the caller encodes and decodes values, which is enough work for
	// one processor, so the other workers take over all that they can.
	isTyped bool
}

// NewSorter returns an empty sorter. It takes memory, and later a file, only as
// records need them.
func NewSorter(o Options, order Order) (*Sorter, error) {
	return newSorterOfKind("records.Sorter", o, recsort.Order{Key: order.Key, Compare: order.Compare}, order.Combine)
}

func newSorterOfKind(kind string, o Options, order recsort.Order, combine func(soFar, next []byte) []byte) (*Sorter, error) {
	store, err := newStore(o)
	if err != nil {
		return nil, err
	}
	s := &Sorter{store: store, order: order, combine: combine, isTyped: order.KeyFirst}
	s.sorting.order, s.sorting.memory, s.sorting.runners = s.order, &store.memory, &store.runners
	store.memory.freeSpareScratch = func() bool { return s.sorting.removeWorkers(1) }
	store.register(kind, o, s, !s.isTyped)
	return s, nil
}

// Append is as [Buffer.Append]. The call that finds the memory full waits while
// it is spilled.
func (s *Sorter) Append(record []byte) error { return s.made().append(record) }

// AppendFunc is as [Buffer.AppendFunc].
func (s *Sorter) AppendFunc(n int, fill func(record []byte)) error {
	return s.made().appendFunc(n, fill)
}

// AppendBatch is as [Buffer.AppendBatch].
func (s *Sorter) AppendBatch(batch [][]byte) (n int, err error) { return s.made().appendBatch(batch) }

// Sorted iterates over the records in order, merging as it goes. Records with
// equal keys come in the order of appending. A record is valid until the loop's
// next turn and must not be changed. An error, that of ctx included, ends the loop.
//
// The records stay, so a loop may stop early, and more appends and loops may follow.
func (s *Sorter) Sorted(ctx context.Context) iter.Seq2[[]byte, error] {
	store := s.made()
	return func(yield func([]byte, error) bool) {
		store.scan(ctx, yield, func() error { return s.emit(ctx, store.checked(yield)) })
	}
}

// Len returns the number of records appended, whether or not they combine.
func (s *Sorter) Len() int64 { return s.made().stats().Records }

// Stats returns the present figures.
func (s *Sorter) Stats() Stats { return s.made().stats() }

// Reset is as [Buffer.Reset].
func (s *Sorter) Reset() error { return s.made().reset() }

// Trim is as [Buffer.Trim].
func (s *Sorter) Trim() { s.made().trim() }

// Close is as [Buffer.Close]. It is also the way to cancel a spill, for example
// with [context.AfterFunc].
func (s *Sorter) Close() error { return s.made().close() }

// made returns the store, and panics if there is none or s is a copy.
func (s *Sorter) made() *store {
	if s == nil || s.store == nil {
		panic(errNoSorter)
	}
	if original, _ := s.store.keeper.(*Sorter); original != s {
		panic(errSorterCopied)
	}
	return s.store
}

var (
	errNoSorter     = notMade("Sorter")
	errSorterCopied = account.Copied("records.Sorter")
)

func (s *Sorter) emit(ctx context.Context, yield func([]byte, error) bool) error {
	return s.mergeAll(ctx, nil, func(next stream) error {
		if s.combine != nil {
			return s.emitCombined(ctx, next, yield)
		}
		_, err := s.store.emit(ctx, next, yield)
		return err
	})
}

// mergeAll hands consume every record, in order. ahead is as for merge.
func (s *Sorter) mergeAll(ctx context.Context, ahead readAhead, consume func(stream) error) error {
	s.stopBehind()
	// An append that changed the plan and then failed has left no worker.
	if err := s.sorting.addWorkers(1); err != nil {
		return err
	}
	buffers, err := s.prepareLastMerge(ctx)
	if err != nil {
		return err
	}
	defer s.store.memory.giveBack(buffers)
	inMemory, err := s.sortedChunks(ctx)
	if err != nil {
		return err
	}
	return s.merge(ctx, Scanning, append(s.readers(s.runs, buffers), inMemory...), ahead, consume)
}

func (s *Sorter) keep(strip []byte)    { s.sorting.add(strip) }
func (s *Sorter) freeScratch(keep int) { s.sorting.removeWorkers(keep) }

func (s *Sorter) catchUp() error {
	lag := 2
	if s.behind != nil {
		lag = chunksPerWorker // The spill has a worker's processor for now, and the worker catches up later.
	}
	if err := s.sorting.sortBacklog(lag); err != nil {
		return err
	}
	return s.limitRuns(context.Background())
}

func (s *Sorter) forget() {
	s.stopBehind()
	s.sorting.forget()
	s.runs = nil
}
