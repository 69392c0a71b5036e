package records

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/recsort"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

func (s *store) append(record []byte) error {
	if s.runners.filler.Load() != 0 { // as in s.lock, which is too large to be inlined
		s.runners.refuseFromFill()
	}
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
	// Without this, Unlock waits for the stores below to miss the cache.
	const fourCacheLines = 256
	xunsafe.Prefetch(xunsafe.Address(room) + fourCacheLines)
	room[0] = byte(n)
	copy(room[1:], record)
	return true
}

func (s *store) appendAndUnlock(record []byte) error {
	defer s.mu.Unlock()
	return s.appendAny(record)
}

func (s *store) appendAny(record []byte) error {
	return s.put(len(record), func(room []byte) { copy(room, record) })
}

func (s *store) appendBatch(batch [][]byte) (int, error) {
	s.lock()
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
		return invalid("record length %d is negative", n)
	}
	s.lock()
	defer s.mu.Unlock()
	return s.put(n, func(room []byte) {
		if fill == nil {
			panic(invalid("AppendFunc needs a function that fills the record"))
		}
		if clear(room); s.isFilledLocked(n) {
			s.runners.fillLocked(fill, room)
		} else {
			fill(room)
		}
	})
}

// isFilledLocked is false for a record that is larger than a chunk, so that Len, Stats
// and Close do not wait for it.
func (s *store) isFilledLocked(n int) bool { return n <= s.memory.chunk }

// put adds the record of n bytes that fill writes.
func (s *store) put(n int, fill func(room []byte)) error {
	room, err := s.reserve(n)
	if err != nil {
		return named(err)
	}
	if s.isFilledLocked(n) {
		fill(room)
	} else if _ = s.exclusively(working, func() error { fill(room); return nil }); s.state == closed {
		return named(memyard.ErrClosed)
	}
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
	if size > len(s.open)-s.filled || s.needsAdmission(n) {
		if err := s.exclusively(working, func() error { return s.makeRoom(n) }); err != nil {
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
	if n > s.largest[1] {
		s.largest = [2]int{max(n, s.largest[0]), min(n, s.largest[0])}
	}
}

// makeRoom opens a strip with room for a record of n bytes. A store that held no
// memory plans for its share first, and still holds none if it fails.
func (s *store) makeRoom(n int) error {
	m := &s.memory
	heldNothing := m.account.Committed() == 0
	if heldNothing && m.isSharing() {
		m.plan = m.wantedPlan()
	}
	for {
		err := s.admit(n)
		if err == nil {
			err = s.openStrip(recsort.HeaderSize(n) + n)
		} else if !heldNothing {
			return err
		}
		if !errors.Is(err, memyard.ErrOutOfMemory) || m.inUse > 0 {
			return err
		}
		if heldNothing {
			s.freeAll()
		}
		if smallerChunksHelp := s.count == 0 || n <= m.chunk/2; !smallerChunksHelp || !s.shrinkChunks() {
			return err
		}
	}
}

// openStrip opens a strip of at least size bytes, and spills first if it must.
func (s *store) openStrip(size int) error {
	s.seal()
	if len(s.leftover) > len(s.open) {
		s.open, s.leftover = s.leftover, nil
	}
	for m := &s.memory; ; {
		s.followShare()
		if err := s.keeper.catchUp(); err != nil || size <= len(s.open) {
			return err
		}
		isFull := m.inUse > 0 && wholePages(int64(max(size, m.chunk))) > m.limit-s.keeper.setAside()-m.inUse
		if !isFull {
			s.keeper.startBehind()
			if err := s.openChunk(size); err == nil || m.inUse == 0 {
				return err
			}
		}
		if s.keeper.finishBehind() {
			continue
		}
		if err := s.spill(context.Background()); err != nil {
			return err
		}
		if isFull {
			s.growChunks()
		}
	}
}

func (s *store) openChunk(size int) error {
	chunk, err := s.memory.takeChunk(size)
	if err != nil {
		return err
	}
	if size > s.memory.chunk {
		s.leftover = s.open
	}
	s.open = chunk
	return nil
}

// seal hands the open strip to the keeper. The next starts where it ends. A strip's
// capacity reaches to the end of its chunk, which is how neighbours are recognised.
func (s *store) seal() {
	if s.filled > 0 {
		strip := s.open[:s.filled]
		s.open, s.filled = s.open[s.filled:], 0
		s.keeper.keep(strip)
	}
}

// spill moves the sealed strips to disk and recycles their chunks.
func (s *store) spill(ctx context.Context) error {
	err := s.keeper.writeOut(ctx)
	if err == nil {
		s.recycle()
	}
	return err
}
