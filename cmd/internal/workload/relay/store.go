package relay

import (
	"fmt"
	"io"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/malloc"
)

// A store is how one variant keeps the packets of one stream. Where it has no
// budget of its own, it goes by longestQueue, the bytes that its slowest viewer
// has yet to be sent.
type store interface {
	// receive reads the next current packet. If that would pass StreamBudget, it
	// reads nothing and returns memyard.ErrOutOfMemory.
	receive(source io.Reader, size int, longestQueue int64) error
	held(longestQueue int64) int64
	newQueue() queue
	close() error
}

// A queue is what waits to be sent to one viewer.
type queue interface {
	add(header []byte) error // a copy of it, and the store's current packet
	io.WriterTo
	Release()
}

// A chainStore keeps packets in chains, on whichever allocator it is given.
type chainStore struct {
	from    memyard.Allocator
	current *bytechain.Chain
}

func (s *chainStore) read(source io.Reader, size int) error {
	s.current.Release()
	room, err := s.current.ReserveUninit(size)
	if err != nil {
		return err
	}
	n, err := io.ReadFull(source, room)
	s.current.Commit(n)
	return err
}

func (s *chainStore) newQueue() queue { return &chainQueue{bytechain.New(s.from), s} }

// ownPoolStore is the memyard variant: each stream has a pool with a real budget.
type ownPoolStore struct {
	chainStore
	pool *bytepool.Pool
}

func newOwnPoolStore() store {
	pool := bytepool.New(bytepool.Options{Name: "relay", Budget: memyard.NewBudget(StreamBudget)})
	return &ownPoolStore{chainStore{pool, bytechain.New(pool)}, pool}
}

func (s *ownPoolStore) receive(source io.Reader, size int, _ int64) error {
	return s.read(source, size)
}

func (s *ownPoolStore) held(int64) int64 { return s.pool.Budget().Used() }

func (s *ownPoolStore) close() error {
	s.current.Release()
	if live := s.pool.Stats().Live; live != 0 {
		return fmt.Errorf("a stream leaked %d bytes", live)
	}
	return s.pool.Close()
}

// sharedHeapStore is built like the sync.Pool variant: all streams draw on the same
// memory, and each counts its own bytes.
type sharedHeapStore struct {
	chainStore
	byHand
}

func newSharedHeapStore() store {
	return &sharedHeapStore{chainStore: chainStore{malloc.Default(), bytechain.New(malloc.Default())}}
}

func (s *sharedHeapStore) receive(source io.Reader, size int, longestQueue int64) error {
	if err := s.admit(size, longestQueue); err != nil {
		return err
	}
	return s.read(source, size)
}

func (s *sharedHeapStore) close() error {
	s.current.Release()
	return nil
}

type chainQueue struct {
	*bytechain.Chain
	store *chainStore
}

func (q *chainQueue) add(header []byte) error {
	if n, err := q.Write(header); err != nil {
		q.Truncate(q.Len() - n)
		return err
	}
	q.AppendShared(q.store.current)
	return nil
}
