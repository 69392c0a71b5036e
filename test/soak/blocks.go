package main

import (
	"github.com/memyard/memyard/adapt/arrowmem"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/malloc"
)

// A block is written memory that is freed on its own.
type block struct {
	written
	who  string
	free func([]byte)
}

func (b block) settle(w *worker) {
	checkSame(b.who, b.got, b.want)
	b.free(b.got)
	w.did(b.who, nil)
}

// A shelf is a job that holds blocks for a random time.
type shelf struct {
	seat
	blocks []block
	work   func() // adds or changes a block
}

func newShelf(s seat, work func(*shelf)) *shelf {
	j := &shelf{seat: s}
	j.work = func() { work(j) }
	return j
}

func (j *shelf) step() {
	const most = 96
	if j.IntN(most) < len(j.blocks) {
		j.dispose(j.take().settle)
	} else {
		j.work()
	}
}

func (j *shelf) close() {
	for _, b := range j.blocks {
		j.dispose(b.settle)
	}
}

func (j *shelf) take() block { return takeAny(j.dice, &j.blocks) }

func (j *shelf) put(who string, b, want []byte, free func([]byte)) {
	j.blocks = append(j.blocks, block{written{b, want}, who, free})
}

// resize replaces a random block with what realloc makes of it.
func (j *shelf) resize(realloc func(b []byte, n int) ([]byte, error)) {
	b, n := j.take(), j.size()
	if moved, err := realloc(b.got, n); j.did(b.who, err) {
		kept := min(n, len(b.want))
		checkSame(b.who, moved[:kept], b.want[:kept])
		checkZero(b.who, moved[kept:])
		b.written = written{moved, j.overwrite(moved)}
	}
	j.blocks = append(j.blocks, b)
}

func openBlocks(s seat) job {
	return newShelf(s, func(j *shelf) {
		from, n := pick(j.dice, j.sources), j.size()
		if b, err := from.TryAlloc(n); j.did(from.name, err) {
			j.put(from.name, b, j.fill(from.name, b, n), from.Free)
		}
	})
}

// A localShelf allocates from a Local. It frees some blocks there, and leaves the rest to
// the heap, on whichever goroutine gets them.
type localShelf struct {
	*shelf
	local *malloc.Local
}

func openLocal(s seat) job {
	const who = "malloc.Local"
	h := pick(s.dice, s.heaps)
	local := h.NewLocal()
	return localShelf{newShelf(s, func(j *shelf) {
		n := j.size()
		if len(j.blocks) > 0 && j.oneIn(3) {
			b := j.take()
			b.free = local.Free
			b.settle(j.worker)
		} else if b, err := local.TryAlloc(n); j.did(who, err) {
			j.put(who, b, j.fill(who, b, n), h.Free)
		}
	}), local}
}

func (j localShelf) close() {
	must(j.local.Close())
	j.shelf.close()
}

// ownHeap closes a heap with its blocks still live.
type ownHeap struct {
	*shelf
	heap          *malloc.Heap
	hasQuarantine bool
}

func openOwnHeap(s seat) job {
	const who = "malloc"
	h := malloc.NewHeap(malloc.Options{Budget: s.budget(s.dice), Debug: s.debug})
	hasQuarantine := s.debug.GuardEvery == 1
	s.yard = &yard{} // with no mail, since no block may outlive the heap
	return ownHeap{newShelf(s, func(j *shelf) {
		n, align := j.size(), 1<<j.IntN(18)
		switch {
		case len(j.blocks) > 0 && j.oneIn(3):
			j.resize(h.TryRealloc)
		case j.oneIn(2):
			if b, err := h.TryAllocUninit(n); j.did(who, err) {
				j.put(who, b, j.overwrite(b), h.Free)
			}
		default:
			if b, err := h.TryAllocAligned(n, align); j.did(who, err) {
				check(xunsafe.Padding(b, align) == 0, "%s: %p is not aligned to %d", who, b, align)
				j.put(who, b, j.fill(who, b, n), h.Free)
			}
		}
	}), h, hasQuarantine}
}

func (j ownHeap) close() {
	var live int64
	for _, b := range j.blocks {
		checkSame(b.who, b.got, b.want)
		live += int64(len(b.got))
	}
	// Another goroutine's refusal may be freeing the quarantine, and Live is then approximate.
	counted := j.heap.Stats().Live
	check(counted == live || j.hasQuarantine, "leak: a heap with %d live bytes counts %d", live, counted)
	must(j.heap.Close())
}

// cut parts a block in two, of which each is then freed on its own.
func (j *shelf) cut() {
	b := j.take()
	if at := j.IntN(len(b.got)); at > 0 {
		j.put(b.who, b.got[:at:at], b.want[:at], b.free)
		b.written = written{b.got[at:], b.want[at:]}
	}
	j.blocks = append(j.blocks, b)
}

func openParts(s seat) job {
	const who = "bytepool"
	keep := func(j *shelf, p *bytepool.Pool, n int) {
		if b, err := p.TryAllocUninit(n); j.did(who, err) {
			want, kept := j.overwrite(b), 1+j.IntN(n)
			j.put(who, p.Keep(b, kept), want[:kept], p.FreePart)
		}
	}
	return newShelf(s, func(j *shelf) {
		if len(j.blocks) > 0 && j.oneIn(2) {
			j.cut()
		} else {
			keep(j, pick(j.dice, j.pools), j.size())
		}
	})
}

func openArrow(s seat) job {
	const who = "arrowmem"
	a := arrowmem.New(pick(s.dice, s.heaps))
	alignment := 64
	if s.debug.GuardEvery == 1 {
		alignment = 16 // as Reallocate documents
	}
	realloc := func(b []byte, n int) (moved []byte, err error) {
		err = refusalOf(func() { moved = a.Reallocate(n, b) })
		check(err != nil || xunsafe.Padding(moved, alignment) == 0, "%s: %p is not aligned", who, moved)
		return moved, err
	}
	return newShelf(s, func(j *shelf) {
		var b []byte
		if n := j.size(); len(j.blocks) > 0 && j.oneIn(2) {
			j.resize(realloc)
		} else if j.did(who, refusalOf(func() { b = a.Allocate(n) })) {
			j.put(who, b, j.fill(who, b, n), a.Free)
		}
	})
}

func openGRPC(s seat) job {
	const who = "grpcmem"
	return newShelf(s, func(j *shelf) {
		n := j.smallSize() * 4
		buf := j.grpc.Get(n)
		j.did(who, nil)
		j.put(who, *buf, j.fill(who, *buf, n), func([]byte) { s.grpc.Put(buf) })
	})
}
