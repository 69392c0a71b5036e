package records

import (
	"fmt"

	"github.com/memyard/memyard/internal/engine/recsort"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// This file fits a store to what it shares: a budget, or the default limit. With neither,
// the plan that the options give never changes.

// wantedPlan is the plan for the store's present share.
func (m *memory) wantedPlan() plan {
	limit := min(m.largestPlan.limit, m.account.Share())
	if m.mapped.sharesDefault {
		limit = min(limit, m.mapped.shareOfDefault())
	}
	return planFor(limit, m.largestPlan.workers)
}

// followShare moves the limit to the store's share, and gives back the idle chunks
// and the workers that are then too many. Records above it are for the caller to spill.
func (s *store) followShare() {
	m := &s.memory
	if !m.isSharing() {
		return
	}
	resized := m.resized(m.wantedPlan())
	if m.limit = resized.limit; m.inUse == 0 {
		m.workers = resized.workers
		s.keeper.freeScratch(m.workers)
	}
	for len(m.idle) > 1 && m.account.Committed() > m.limit {
		m.freeIdleChunk()
	}
}

// replan changes the size of the chunks. No record is in memory.
func (s *store) replan(p plan) {
	s.freeAll()
	s.memory.plan = p
}

// growChunks moves to larger chunks if the share has grown much since the plan was
// made. It is called after spilling a full memory, and takes a step small enough
// that the memory just freed holds the new scratch and a chunk.
func (s *store) growChunks() {
	if m := &s.memory; m.isSharing() {
		if wanted := m.wantedPlan(); wanted.chunk >= 4*m.chunk {
			s.replan(planFor(min(wanted.limit, 8*m.limit), wanted.workers))
		}
	}
}

// shrinkChunks moves to smaller chunks after the budget has refused the first one or
// the scratch, and reports whether it could. A share is only an estimate.
func (s *store) shrinkChunks() bool {
	m := &s.memory
	if !m.hasBudget() || m.chunk == vmem.PageSize() {
		return false
	}
	s.replan(planFor(3*int64(m.chunk), m.workers))
	return true
}

// needsAdmission reports whether a record of n bytes raises the least memory with
// which the records can be read back. Two smaller records fit one chunk, which the
// store never gives up while it has records.
func (s *store) needsAdmission(n int) bool {
	return n > s.largest[1] && n+recsort.HeaderSize(n) > s.memory.chunk/2 && s.memory.hasBudget()
}

// admit refuses a record of n bytes that the budget could hold but not give back:
// merging by a comparator needs the two largest records in memory at once.
func (s *store) admit(n int) error {
	if !s.needsAdmission(n) {
		return nil
	}
	withHeader := func(n int) int64 { return int64(recsort.HeaderSize(n) + n) }
	a := s.memory.account
	least := s.keeper.leastMemory(withHeader(n), withHeader(s.largest[0]))
	// Only a charge gives an exact answer, since what others have idle is an estimate.
	if more := least - a.Committed(); more > 0 {
		if err := a.Reserve(account.GoHeap, more); err != nil {
			return fmt.Errorf("with a record of %d bytes, reading the records back takes %d bytes at once: %w", n, least, err)
		}
		a.Refund(account.GoHeap, more)
	}
	return nil
}

// chunksToKeep returns how many idle chunks a spent budget must leave the store. With
// one chunk and its scratch it can always append, spill, merge and scan.
func (s *store) chunksToKeep() int {
	if s.count > 0 && s.memory.inUse == 0 {
		return 1
	}
	return 0
}

// noteIdle tells the budget what trimForOthers would free. The caller holds mu.
func (s *store) noteIdle() {
	m := &s.memory
	var idle int64
	if s.state == ready && s.count == 0 {
		idle = m.account.Committed()
	} else if s.state == ready {
		idle = int64(max(len(m.idle)-s.chunksToKeep(), 0)) * int64(m.chunk)
	}
	if s.idleBytes.Store(idle); idle > 0 {
		m.account.NoteIdle()
	}
}

// trimForOthers is called by a spent budget. It keeps mu throughout, since a hook must
// not wait to take it again.
func (s *store) trimForOthers() {
	if s.mu.TryLock() {
		defer s.mu.Unlock()
		if s.state == ready {
			s.trimTo(s.chunksToKeep())
			s.noteIdle()
		}
	} else if s.idleBytes.Load() > 0 {
		s.memory.account.NoteIdle()
	}
}
