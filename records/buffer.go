package records

import (
	"context"
	"iter"
	"sync"

	"github.com/memyard/memyard/internal/engine/recsort"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/records/internal/spill"
)

// A Buffer keeps records in the order of appending, in memory up to a limit and
// on disk beyond it. It owns copies of them until Reset or Close.
//
// Any goroutine may call it. While a loop over All runs, appending, Reset and a
// second loop fail with [ErrScanning].
// A copy panics at its first call.
type Buffer struct {
	_       [0]sync.Mutex // has go vet report a copy
	store   *store
	spilled spill.Run
	strips  recsort.Strips // come after spilled
}

// NewBuffer returns an empty buffer. It takes memory, and later a file, only as
// records need them.
func NewBuffer(o Options) (*Buffer, error) {
	s, err := newStore(o)
	if err != nil {
		return nil, err
	}
	b := &Buffer{store: s}
	s.register("records.Buffer", o, b, true)
	return b, nil
}

// Append adds a copy of record, which may have any length, 0 included. After an
// error the record is not added, and all earlier ones are still held.
func (b *Buffer) Append(record []byte) error { return b.made().append(record) }

// AppendFunc adds a record of n bytes that fill writes in place. They start as
// zeros. fill must not keep the slice or call b, and other appends wait for it.
// A call that would wait for fill itself panics. If fill panics, nothing is added.
func (b *Buffer) AppendFunc(n int, fill func(record []byte)) error {
	return b.made().appendFunc(n, fill)
}

// AppendBatch appends each record in turn and returns how many it added, which
// is all unless there is an error. It locks b once, and so suits goroutines that
// append at the same time. Their batches can still interleave.
func (b *Buffer) AppendBatch(batch [][]byte) (n int, err error) { return b.made().appendBatch(batch) }

// All iterates over the records in the order of appending. A record is valid
// until the loop's next turn and must not be changed. An error ends the loop.
//
// The records stay, so a loop may stop early and another may follow.
func (b *Buffer) All() iter.Seq2[[]byte, error] {
	store := b.made()
	return func(yield func([]byte, error) bool) {
		ctx := context.Background()
		store.scan(ctx, yield, func() error { return b.emit(ctx, store.checked(yield)) })
	}
}

// Len returns the number of records.
func (b *Buffer) Len() int64 { return b.made().stats().Records }

// Stats returns the present figures.
func (b *Buffer) Stats() Stats { return b.made().stats() }

// Reset drops every record and the spill file, and keeps the memory for reuse.
func (b *Buffer) Reset() error { return b.made().reset() }

// Trim gives back memory that holds no records.
func (b *Buffer) Trim() { b.made().trim() }

// Close gives back the memory and the spill file. It may be repeated. A scan or
// a spill that is under way ends with [memyard.ErrClosed] and gives them back
// then, so a record that a loop is looking at stays valid.
func (b *Buffer) Close() error { return b.made().close() }

// made returns the store, and panics if there is none or b is a copy.
func (b *Buffer) made() *store {
	if b == nil || b.store == nil {
		panic(errNoBuffer)
	}
	if original, _ := b.store.keeper.(*Buffer); original != b {
		panic(errBufferCopied)
	}
	return b.store
}

var (
	errNoBuffer     = notMade("Buffer")
	errBufferCopied = account.Copied("records.Buffer")
)

func (b *Buffer) emit(ctx context.Context, yield func([]byte, error) bool) error {
	s := b.store
	buffer, err := s.memory.borrow(int64(b.spilled.Longest), 0, essential)
	if err != nil && s.memory.inUse > 0 {
		if err := s.spill(ctx); err != nil {
			return err
		}
		return b.emit(ctx, yield)
	}
	if err != nil {
		return err
	}
	defer s.memory.giveBack(buffer)

	onDisk, inMemory := s.file.NewReader(&b.spilled, buffer), b.strips
	next := func() ([]byte, error) {
		if strip, err := onDisk.Next(); err != nil || len(strip) > 0 {
			return strip, err
		}
		return inMemory.Next()
	}
	_, err = s.emit(ctx, s.withProgress(ctx, Scanning, onDisk.Size()+inMemory.Size(), next), yield)
	return err
}

func (b *Buffer) keep(strip []byte)  { b.strips.Add(strip) }
func (b *Buffer) startBehind()       {}
func (b *Buffer) finishBehind() bool { return false }
func (b *Buffer) catchUp() error     { return nil }
func (b *Buffer) setAside() int64    { return int64(b.store.memory.chunk) } // to read into
func (b *Buffer) forget()            { b.spilled, b.strips = spill.Run{}, recsort.Strips{} }
func (b *Buffer) freeScratch(int)    {}

func (b *Buffer) leastMemory(x, y int64) int64 { return wholePages(max(x, y)) }

func (b *Buffer) writeOut(ctx context.Context) error {
	unread := b.strips
	err := b.store.file.Append(&b.spilled, b.store.withProgress(ctx, Spilling, unread.Size(), unread.Next))
	if err == nil {
		b.strips = recsort.Strips{}
	}
	return err
}
