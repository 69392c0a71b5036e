package relay

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/cmd/internal/workload"
)

// A stream is one publisher and its viewers. One goroutine at a time plays it.
type stream struct {
	store   store
	footage []byte
	random  workload.Rand
	source  bytes.Reader
	header  [headerSize]byte

	viewers  []*viewer // oldest first
	joined   uint32
	sequence uint32

	tally    tally
	mostHeld int64
}

// A tally is what the variants must agree on.
type tally struct {
	bytes, dropped int64
	checksum       uint32
}

func (t *tally) add(other tally) {
	t.bytes += other.bytes
	t.dropped += other.dropped
	t.checksum += other.checksum
}

func (s *stream) join(listener *net.TCPListener, stalls bool) error {
	s.joined++
	v, err := connect(listener, s.joined, s.store, stalls)
	if err == nil {
		s.viewers = append(s.viewers, v)
	}
	return err
}

func (s *stream) remove(v *viewer) {
	v.close()
	s.viewers = slices.DeleteFunc(s.viewers, func(other *viewer) bool { return other == v })
}

// replaceViewers swaps the count oldest viewers that read for new ones.
func (s *stream) replaceViewers(listener *net.TCPListener, count int) error {
	for range count {
		s.remove(s.viewers[slices.IndexFunc(s.viewers, func(v *viewer) bool { return v.player != nil })])
		if err := s.join(listener, false); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) playRound() error {
	tickBytes := 0
	for i := range packetsPerRound {
		size := packetSize
		if i == 0 {
			size = frameSize
		}
		if err := s.publish(size); err != nil {
			return err
		}
		if tickBytes += headerSize + size; (i+1)%packetsPerTick == 0 {
			if err := s.awaitPlayers(tickBytes); err != nil {
				return err
			}
			tickBytes = 0
		}
	}
	return nil
}

// awaitPlayers stands in for the clock of a live stream: the next tick comes as
// soon as every viewer that reads has had this one.
func (s *stream) awaitPlayers(tickBytes int) error {
	for _, v := range s.viewers {
		if v.player != nil {
			v.player.expect <- tickBytes
		}
	}
	var err error
	for _, v := range s.viewers {
		if v.player != nil {
			got := <-v.player.received
			s.tally.add(got.tally)
			err = cmp.Or(err, got.err)
		}
	}
	return err
}

// publish reads one packet and queues it for every viewer.
func (s *stream) publish(size int) error {
	s.source.Reset(s.footage[s.random.Below(len(s.footage)-size):])
	err := s.store.receive(&s.source, size, s.longestQueue())
	if s.makeRoom(err) {
		err = s.store.receive(&s.source, size, s.longestQueue())
	}
	s.sequence++
	binary.BigEndian.PutUint32(s.header[4:], s.sequence)
	binary.BigEndian.PutUint32(s.header[8:], uint32(size))
	// Dropping a viewer shifts the list, so v is then looked up again.
	for i := len(s.viewers) - 1; i >= 0 && err == nil; i-- {
		v := s.viewers[i]
		binary.BigEndian.PutUint32(s.header[:], v.id)
		if err = v.enqueue(s.header[:], size); s.makeRoom(err) {
			if i, err = slices.Index(s.viewers, v), nil; i >= 0 {
				err = v.enqueue(s.header[:], size)
			}
		}
	}
	s.mostHeld = max(s.mostHeld, s.store.held(s.longestQueue()))
	if err != nil {
		return fmt.Errorf("packet %d: %w", s.sequence, err)
	}
	return nil
}

func (s *stream) slowest() *viewer {
	return slices.MaxFunc(s.viewers, func(x, y *viewer) int { return cmp.Compare(x.queued.Load(), y.queued.Load()) })
}

func (s *stream) longestQueue() int64 { return s.slowest().queued.Load() }

// makeRoom answers a spent budget by dropping the slowest viewer, and reports
// whether it did. If that is one who reads, the run has failed.
func (s *stream) makeRoom(err error) bool {
	if !errors.Is(err, memyard.ErrOutOfMemory) || s.slowest().player != nil {
		return false
	}
	s.remove(s.slowest())
	s.tally.dropped++
	return true
}

func (s *stream) close() error {
	for _, v := range s.viewers {
		v.close()
	}
	return s.store.close()
}
