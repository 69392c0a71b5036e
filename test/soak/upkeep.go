package main

import "github.com/memyard/memyard/internal/owner/registry"

// upkeep trims, observes and squeezes the shared owners while others use them.
type upkeep struct{ seat }

func openUpkeep(s seat) job { return upkeep{s} }

func (j upkeep) step() {
	b := j.budget(j.dice)
	check(b.Used() >= 0 && b.Used() <= b.Limit(), "a budget of %d bytes has %d in use", b.Limit(), b.Used())
	switch j.IntN(400) {
	case 0, 1, 2:
		pick(j.dice, j.owners).Trim()
	case 3:
		j.arenas.Trim()
	case 4:
		j.cache.Trim()
	case 5:
		j.gomem.Trim()
	case 6:
		registry.Snapshot()
	case 7, 8:
		if n := j.Int64N(b.Limit() / 2); j.did("Budget", b.TryReserve(n)) {
			j.dispose(func(*worker) { b.Release(n) })
		}
	}
}

func (upkeep) close() {}
