package relay

import (
	"io"
	"math/bits"
	"net"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
)

// byHand is the budget of the variants that have to count for themselves.
type byHand struct{}

func (byHand) admit(size int, longestQueue int64) error {
	if longestQueue+int64(headerSize+size) > StreamBudget {
		return memyard.ErrOutOfMemory
	}
	return nil
}

func (byHand) held(longestQueue int64) int64 { return longestQueue }

// A sliceQueue sends headers and shared payloads in one vectored write, and
// reuses its own memory.
type sliceQueue struct {
	headers   []byte
	parts     [][]byte
	unwritten net.Buffers
}

func (q *sliceQueue) push(header, payload []byte) {
	q.headers = append(q.headers, header...)
	q.parts = append(q.parts, q.headers[len(q.headers)-len(header):], payload)
}

func (q *sliceQueue) WriteTo(w io.Writer) (int64, error) {
	q.unwritten = q.parts
	return q.unwritten.WriteTo(w)
}

func (q *sliceQueue) Release() {
	clear(q.parts)
	q.headers, q.parts = q.headers[:0], q.parts[:0]
}

// madeStore is the go variant: one make for each packet, which all viewers share
// and the collector frees.
type madeStore struct {
	byHand
	current []byte
}

func newMadeStore() store { return new(madeStore) }

func (s *madeStore) receive(source io.Reader, size int, longestQueue int64) error {
	if err := s.admit(size, longestQueue); err != nil {
		return err
	}
	s.current = make([]byte, size)
	_, err := io.ReadFull(source, s.current)
	return err
}

func (s *madeStore) newQueue() queue { return &madeQueue{store: s} }
func (s *madeStore) close() error    { return nil }

type madeQueue struct {
	sliceQueue
	store *madeStore
}

func (q *madeQueue) add(header []byte) error {
	q.push(header, q.store.current)
	return nil
}

// pooledStore is the sync.Pool variant: counted packets, in one pool for each
// power of two.
type pooledStore struct {
	byHand
	current *packet
}

var packetPools [bits.UintSize]sync.Pool

type packet struct {
	holders atomic.Int32
	bytes   []byte
}

func sizeClass(size int) int { return bits.Len(uint(size - 1)) }

func (p *packet) release() {
	if p != nil && p.holders.Add(-1) == 0 {
		packetPools[sizeClass(len(p.bytes))].Put(p)
	}
}

func newPooledStore() store { return new(pooledStore) }

func (s *pooledStore) receive(source io.Reader, size int, longestQueue int64) error {
	if err := s.admit(size, longestQueue); err != nil {
		return err
	}
	s.current.release()
	p, _ := packetPools[sizeClass(size)].Get().(*packet)
	if p == nil {
		p = &packet{bytes: make([]byte, 1<<sizeClass(size))}
	}
	p.holders.Store(1)
	p.bytes, s.current = p.bytes[:size], p
	_, err := io.ReadFull(source, p.bytes)
	return err
}

func (s *pooledStore) newQueue() queue { return &pooledQueue{store: s} }

func (s *pooledStore) close() error {
	s.current.release()
	return nil
}

type pooledQueue struct {
	sliceQueue
	store   *pooledStore
	packets []*packet
}

func (q *pooledQueue) add(header []byte) error {
	p := q.store.current
	p.holders.Add(1)
	q.packets = append(q.packets, p)
	q.push(header, p.bytes)
	return nil
}

func (q *pooledQueue) Release() {
	for _, p := range q.packets {
		p.release()
	}
	clear(q.packets)
	q.packets = q.packets[:0]
	q.sliceQueue.Release()
}
