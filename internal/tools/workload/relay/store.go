package relay

import (
	"fmt"
	"io"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/bytepool"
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

// chainStore is the memyard variant.
type chainStore struct {
	pool    *bytepool.Pool
	current *bytechain.Chain
}

func newChainStore() store {
	pool := bytepool.New(bytepool.Options{Name: "relay", Budget: memyard.NewBudget(StreamBudget)})
	return &chainStore{pool, bytechain.New(pool)}
}

func (s *chainStore) receive(source io.Reader, size int, _ int64) error {
	s.current.Release()
	room, err := s.current.ReserveUninit(size)
	if err != nil {
		return err
	}
	n, err := io.ReadFull(source, room)
	s.current.Commit(n)
	return err
}

func (s *chainStore) held(int64) int64 { return s.pool.Budget().Used() }

func (s *chainStore) newQueue() queue { return &chainQueue{bytechain.New(s.pool), s} }

func (s *chainStore) close() error {
	s.current.Release()
	if live := s.pool.Stats().Live; live != 0 {
		return fmt.Errorf("a stream leaked %d bytes", live)
	}
	return s.pool.Close()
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
