package main

import (
	"bytes"

	"github.com/memyard/memyard/arena"
)

func (y *yard) arenaOptions(d dice) arena.Options {
	return arena.Options{
		Budget: y.budget(d), Backing: y.backing(d), Debug: y.debug,
		ChunkSize: pick(d, []int{0, 256, 16 * kib}), MaxRetained: pick(d, []int{16 * kib, 256 * kib}),
	}
}

// A note lives in an arena, and is all that keeps its copy on the Go heap alive.
type note struct {
	written
	onHeap []byte
	next   *note
}

func (n *note) check(who string) {
	for ; n != nil; n = n.next {
		checkSame(who, n.got, n.want)
		checkSame(who, n.onHeap, n.want[:len(n.onHeap)])
	}
}

// set fills a new note, and returns it as the head of the list.
func (n *note) set(who string, b written, next *note) *note {
	check(n.got == nil && n.onHeap == nil && n.next == nil, "corruption in %s: a new value is not zero", who)
	*n = note{b, bytes.Clone(b.want[:min(len(b.want), 32)]), next}
	return n
}

// addNote returns list with one more note, or as it was if a refuses.
func (w *worker) addNote(who string, a *arena.Arena, list *note) *note {
	var b written
	var err error
	if n := min(w.size(), 2*mib); w.oneIn(2) {
		if b.got, err = a.TryAllocAligned(n, 1<<w.IntN(8)); err == nil {
			b.want = w.fill(who, b.got, n)
		}
	} else {
		b.want = w.contents(n)
		if b.got, err = arena.TryAppend(a, nil, b.want[:n/2]...); err == nil {
			b.got, err = arena.TryAppend(a, b.got, b.want[n/2:]...)
		}
	}
	if w.did(who, err) {
		if n, err := arena.TryNew[note](a); w.did(who, err) {
			return n.set(who, b, list)
		}
	}
	return list
}

type ownArena struct {
	seat
	arena        *arena.Arena
	mark         arena.Mark
	list, marked *note
}

func openArena(s seat) job {
	a := arena.NewArena(s.arenaOptions(s.dice))
	return &ownArena{seat: s, arena: a, mark: a.Mark()}
}

func (j *ownArena) step() {
	const who = "arena"
	switch j.IntN(64) {
	case 0:
		j.list.check(who)
		j.arena.Reset()
		j.list, j.marked, j.mark = nil, nil, j.arena.Mark()
	case 1:
		j.marked, j.mark = j.list, j.arena.Mark()
	case 2:
		j.list.check(who)
		j.arena.Rewind(j.mark)
		j.list = j.marked
	default:
		j.list = j.addNote(who, j.arena, j.list)
	}
}

func (j *ownArena) close() {
	j.list.check("arena")
	must(j.arena.Close())
}

// leases borrows arenas, which another goroutine may put back.
type leases struct{ seat }

func openLeases(s seat) job { return leases{s} }

func (j leases) step() {
	const who = "arena.Pool"
	a := j.arenas.Get()
	var list *note
	for range j.IntN(6) {
		list = j.addNote(who, a, list)
	}
	j.dispose(func(*worker) {
		list.check(who)
		j.arenas.Put(a)
	})
}

func (leases) close() {}

// lodger allocates from the yard's concurrent arena.
type lodger struct {
	seat
	resets int // that came before held
	held   []written
}

func openConcurrent(s seat) job { return &lodger{seat: s} }

func (j *lodger) step() {
	if j.allocate(); j.oneIn(1000) || j.refused && j.oneIn(10) {
		j.close()
		j.concurrent.Lock()
		defer j.concurrent.Unlock()
		j.concurrent.Reset()
		j.concurrent.resets++
	}
}

func (j *lodger) allocate() {
	const who = "arena.Concurrent"
	j.concurrent.RLock()
	defer j.concurrent.RUnlock()
	if j.resets != j.concurrent.resets {
		j.resets, j.held = j.concurrent.resets, nil
	}
	n := min(j.size(), 256*kib)
	if b, err := j.concurrent.TryAlloc(n); j.did(who, err) {
		j.held = append(j.held, written{b, j.fill(who, b, n)})
		old := pick(j.dice, j.held)
		checkSame(who, old.got, old.want)
	}
}

func (j *lodger) close() {
	j.concurrent.RLock()
	defer j.concurrent.RUnlock()
	if j.resets == j.concurrent.resets {
		checkAll("arena.Concurrent", j.held)
	}
}
