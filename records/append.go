package records

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/recsort"
)

func (s *store) append(record []byte) error {
	s.mu.Lock()
	if !s.appendShort(record) {
		return s.appendAndUnlock(record)
	}
	s.mu.Unlock()
	return nil
}

// appendShort appends a record whose header is one byte, if nothing is in the way.
func (s *store) appendShort(record []byte) bool {
	n := len(record)
	if s.state != ready || n >= 0x80 || n >= len(s.open)-s.filled || int64(n) > s.totalLimit-s.bytes {
		return false
	}
	room := s.open[s.filled:]
	s.filled += 1 + n
	s.count++
	s.bytes += int64(n)
	room[0] = byte(n)
	copy(room[1:], record)
	return true
}

func (s *store) appendAndUnlock(record []byte) error {
	defer s.mu.Unlock()
	return s.appendAny(record)
}

func (s *store) appendAny(record []byte) error {
	room, err := s.reserve(len(record))
	if err != nil {
		return named(err)
	}
	copy(room, record)
	s.commit(len(record))
	return nil
}

func (s *store) appendBatch(batch [][]byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, record := range batch {
		if !s.appendShort(record) {
			if err := s.appendAny(record); err != nil {
				return i, err
			}
		}
	}
	return len(batch), nil
}

func (s *store) appendFunc(n int, fill func(record []byte)) error {
	if n < 0 {
		return named(fmt.Errorf("%w: record length %d is negative", memyard.ErrInvalidArgument, n))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	room, err := s.reserve(n)
	if err != nil {
		return named(err)
	}
	clear(room)
	fill(room)
	s.commit(n)
	return nil
}

// reserve returns the place of the next record, which counts only after commit.
func (s *store) reserve(n int) ([]byte, error) {
	if err := s.await(); err != nil {
		return nil, err
	}
	if int64(n) > s.totalLimit-s.bytes && s.totalLimit < math.MaxInt64 {
		return nil, fmt.Errorf("%w: no room for %d more bytes with %d of %d in use", ErrFull, n, s.bytes, s.totalLimit)
	}
	if n > math.MaxInt-binary.MaxVarintLen64 {
		return nil, fmt.Errorf("%w: a record of %d bytes is larger than the address space", memyard.ErrOutOfMemory, n)
	}
	size := recsort.HeaderSize(n) + n
	if size > len(s.open)-s.filled {
		if err := s.exclusively(working, func() error { return s.makeRoom(size) }); err != nil {
			return nil, err
		}
		if s.state == closed {
			return nil, memyard.ErrClosed
		}
	}
	room := s.open[s.filled:][:size:size]
	return room[binary.PutUvarint(room, uint64(n)):], nil
}

func (s *store) commit(n int) {
	s.filled += recsort.HeaderSize(n) + n
	s.count++
	s.bytes += int64(n)
	s.largest = max(s.largest, n)
}

// makeRoom opens a strip of at least size bytes.
func (s *store) makeRoom(size int) error {
	s.seal()
	if len(s.leftover) > len(s.open) {
		s.open, s.leftover = s.leftover, nil
	}
	if err := s.holder.catchUp(); err != nil || size <= len(s.open) {
		return err
	}
	m := &s.memory
	if m.inUse > 0 && wholePages(int64(max(size, m.chunk))) > m.limit-s.holder.setAside()-m.inUse {
		return s.spillAndMakeRoom(size)
	}
	chunk, err := m.takeChunk(size)
	if err != nil {
		if m.inUse > 0 {
			return s.spillAndMakeRoom(size)
		}
		return err
	}
	if size > m.chunk {
		s.leftover = s.open
	}
	s.open = chunk
	return nil
}

func (s *store) spillAndMakeRoom(size int) error {
	if err := s.spill(context.Background()); err != nil {
		return err
	}
	return s.makeRoom(size)
}

// seal hands the open strip to the holder. The next starts where it ends.
func (s *store) seal() {
	if s.filled > 0 {
		strip := s.open[:s.filled:s.filled]
		s.open, s.filled = s.open[s.filled:], 0
		s.holder.keep(strip)
	}
}

// spill moves the sealed strips to disk and recycles their chunks.
func (s *store) spill(ctx context.Context) error {
	err := s.holder.writeOut(ctx)
	if err == nil {
		s.recycle()
	}
	return err
}
