package main

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/testkit"
)

func TestBriefSoak(t *testing.T) {
	testkit.Isolate(t, func() {
		c := config{seed: rand.Uint64N(1e9), duration: 3 * time.Second, goroutines: 6, patience: 5 * time.Minute}
		if err := soak(c, t.Output()); err != nil {
			t.Fatal(err)
		}
	})
}

// A saboteur does its deed in place of one Free.
type saboteur struct {
	memyard.Allocator
	deed func(a memyard.Allocator, b []byte)
	done *atomic.Bool
}

func (s saboteur) Budget() *memyard.Budget { return account.BudgetOf(s.Allocator) }

func (s saboteur) Free(b []byte) {
	if s.done.Swap(true) {
		s.Allocator.Free(b)
	} else {
		s.deed(s.Allocator, b)
	}
}

// A scribbler changes one bit of each block when the next is allocated.
type scribbler struct {
	saboteur
	last []byte
}

func (s *scribbler) TryAlloc(n int) ([]byte, error) {
	if s.last != nil {
		s.last[0] ^= 1
	}
	b, err := s.Allocator.TryAlloc(n)
	s.last = b
	return b, err
}

func (s *scribbler) Free(b []byte) {
	s.last = nil
	s.Allocator.Free(b)
}

func TestPlantedBugsAreCaught(t *testing.T) {
	onFree := func(deed func(memyard.Allocator, []byte)) func(memyard.Allocator) memyard.Allocator {
		done := new(atomic.Bool)
		return func(a memyard.Allocator) memyard.Allocator { return saboteur{a, deed, done} }
	}
	for finding, sabotage := range map[string]func(memyard.Allocator) memyard.Allocator{
		"corruption in": func(a memyard.Allocator) memyard.Allocator { return &scribbler{saboteur: saboteur{Allocator: a}} },
		"leak in":       onFree(func(memyard.Allocator, []byte) {}),
		"leak: a budget": onFree(func(a memyard.Allocator, b []byte) {
			a.Free(b)
			must(account.BudgetOf(a).TryReserve(1))
		}),
		"double free": onFree(func(memyard.Allocator, []byte) { panic(memyard.ErrDoubleFree) }),
		"hang":        onFree(func(memyard.Allocator, []byte) { select {} }),
	} {
		t.Run(finding, func(t *testing.T) {
			testkit.Isolate(t, func() {
				c := config{seed: 1, duration: time.Millisecond, goroutines: 1, patience: 5 * time.Minute, sabotage: sabotage}
				if finding == "hang" {
					c.patience = time.Second
				}
				if err := soak(c, io.Discard); err == nil || !strings.Contains(err.Error(), finding) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestGrowthIsToldFromScatter(t *testing.T) {
	scattered := make([]int64, roundsToJudge)
	for i := range scattered {
		scattered[i] = int64(100+i*7%40) * mib
	}
	growing := slices.Clone(scattered)
	for i := range growing {
		growing[i] += int64(i) * mib
	}
	if _, _, flat := trend(scattered); !flat {
		t.Error("scatter counts as growth")
	}
	if _, _, flat := trend(growing); flat {
		t.Error("growth counts as flat")
	}
}
