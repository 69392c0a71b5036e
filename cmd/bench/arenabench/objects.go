package arenabench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/cmd/bench/measure"
	goarena "github.com/memyard/memyard/compat/arena"
)

// Each side allocates a batch, keeps it reachable from a table on the stack, checks
// it and resets. The loops are written out, so that each call is compiled as it
// would be in a user's code.
const (
	batch     = 1024
	objectOps = 4096 * batch
)

type plain struct {
	id   int64
	rest [3]int64
}

type linked struct {
	id   int64
	next *linked
	name string
}

func expect(ok bool) {
	if !ok {
		panic("wrong result")
	}
}

// escaped makes the compiler put on the heap what a real program would.
var escaped struct {
	plain  *plain
	linked *linked
	text   string
	values []int64
}

func objects(r *measure.Report) {
	r.Note("%d structs of 32 B are allocated, zeroed, and have a field written. Then the arena is reset.", batch)
	a, compat := arena.NewArena(arena.Options{}), goarena.NewArena(64<<10, 0)
	defer a.Close()
	compareObjects(r, "without pointers", plainOnHeap, func(ops int) { plainInArena(a, ops) }, func(ops int) { plainInCompat(compat, ops) })
	compareObjects(r, "with pointers", linkedOnHeap, func(ops int) { linkedInArena(a, ops) }, func(ops int) { linkedInCompat(compat, ops) })
}

func compareObjects(r *measure.Report, kind string, onHeap, inArena, inCompat func(ops int)) {
	figures := r.Compare("Objects "+kind, "ns each",
		measure.PerOp("new", objectOps, onHeap),
		measure.PerOp("arena", objectOps, inArena),
		measure.PerOp("compat/arena", objectOps, inCompat))
	r.Faster("arena, "+kind, figures.Of("arena"), figures.Of("new"), 10)
	r.Faster("compat/arena, "+kind, figures.Of("compat/arena"), figures.Of("new"), 7)
	r.AtMost("both, "+kind+": Go allocations in 100 warm batches", testing.AllocsPerRun(1, func() {
		inArena(100 * batch)
		inCompat(100 * batch)
	}), 0)
}

func plainOnHeap(ops int) {
	var made [batch]*plain
	for range ops / batch {
		for i := range made {
			p := new(plain)
			p.id, made[i] = int64(i), p
		}
		checkPlain(&made)
	}
}

func plainInArena(a *arena.Arena, ops int) {
	var made [batch]*plain
	for range ops / batch {
		for i := range made {
			p := arena.New[plain](a)
			p.id, made[i] = int64(i), p
		}
		checkPlain(&made)
		a.Reset()
	}
}

func plainInCompat(a *goarena.Arena, ops int) {
	var made [batch]*plain
	for range ops / batch {
		for i := range made {
			p := goarena.New[plain](a)
			p.id, made[i] = int64(i), p
		}
		checkPlain(&made)
		a.Reset()
	}
}

func checkPlain(made *[batch]*plain) {
	last := made[batch-1]
	expect(made[1].id == 1 && last.id == batch-1 && last.rest == [3]int64{})
	escaped.plain = made[0]
}

func linkedOnHeap(ops int) {
	var made [batch]*linked
	for range ops / batch {
		for i := range made {
			p := new(linked)
			p.id, made[i] = int64(i), p
		}
		checkLinked(&made)
	}
}

func linkedInArena(a *arena.Arena, ops int) {
	var made [batch]*linked
	for range ops / batch {
		for i := range made {
			p := arena.New[linked](a)
			p.id, made[i] = int64(i), p
		}
		checkLinked(&made)
		a.Reset()
	}
}

func linkedInCompat(a *goarena.Arena, ops int) {
	var made [batch]*linked
	for range ops / batch {
		for i := range made {
			p := goarena.New[linked](a)
			p.id, made[i] = int64(i), p
		}
		checkLinked(&made)
		a.Reset()
	}
}

func checkLinked(made *[batch]*linked) {
	last := made[batch-1]
	expect(made[1].id == 1 && last.id == batch-1 && last.next == nil && last.name == "")
	escaped.linked = made[0]
}

func cloneStrings(r *measure.Report) {
	r.Note("%d copies are made of a string of 32 B. Then the arena is reset.", batch)
	a, compat := arena.NewArena(arena.Options{}), goarena.NewArena(64<<10, 0)
	defer a.Close()
	text := strings.Repeat("memyard ", 4)
	check := func(made *[batch]string) {
		expect(made[1] == text && made[batch-1] == text)
		escaped.text = made[0]
	}
	figures := r.Compare("Strings", "ns each",
		measure.PerOp("strings.Clone", objectOps, func(ops int) {
			var made [batch]string
			for range ops / batch {
				for i := range made {
					made[i] = strings.Clone(text)
				}
				check(&made)
			}
		}),
		measure.PerOp("arena", objectOps, func(ops int) {
			var made [batch]string
			for range ops / batch {
				for i := range made {
					made[i] = a.CloneString(text)
				}
				check(&made)
				a.Reset()
			}
		}),
		measure.PerOp("compat/arena", objectOps, func(ops int) {
			var made [batch]string
			for range ops / batch {
				for i := range made {
					made[i] = compat.AllocString(text)
				}
				check(&made)
				compat.Reset()
			}
		}))
	r.Faster("arena", figures.Of("arena"), figures.Of("strings.Clone"), 3.5)
}

func pool(r *measure.Report) {
	const ops = 2_000_000
	r.Note("A get, one byte allocated and written, and a put, which resets the arena.")
	p, compat := arena.NewPool(arena.Options{}), goarena.NewArenaPool(64<<10, 0)
	defer p.Close()
	figures := r.Compare("Get and put", "ns",
		measure.PoolPairSide(ops),
		measure.PerOp("arena.Pool", ops, func(ops int) {
			for i := range ops {
				a := p.Get()
				*arena.New[byte](a) = byte(i)
				p.Put(a)
			}
		}),
		measure.PerOp("compat/arena", ops, func(ops int) {
			for i := range ops {
				a := compat.Get()
				*goarena.New[byte](a) = byte(i)
				compat.Put(a)
			}
		}))
	r.Within("arena.Pool", figures.Of("arena.Pool"), figures.Of(measure.PoolPair), 2)
}

// large has the figures without a target.
func large(r *measure.Report) {
	for _, size := range []int{1 << 20, 16 << 20} {
		const ops = 16
		r.Compare(fmt.Sprintf("Making an allocator of %d MiB, using a byte and closing it", size>>20), "ns",
			measure.PerOp("arena", ops, func(ops int) {
				for range ops {
					a := arena.NewArena(arena.Options{ChunkSize: size})
					a.Alloc(1)[0] = 1
					measure.Must(a.Close())
				}
			}),
			measure.PerOp("arena, growing from its default size", ops, func(ops int) {
				for range ops {
					a := arena.NewArena(arena.Options{MaxRetained: size})
					a.Alloc(1)[0] = 1
					measure.Must(a.Close())
				}
			}),
			measure.PerOp("compat/arena", ops, func(ops int) {
				for range ops {
					goarena.NewArena(size, 0).AllocBytes(1)[0] = 1
				}
			}),
			measure.PerOp("z.Allocator", ops, func(ops int) {
				for range ops {
					a := z.NewAllocator(size, "bench")
					a.Allocate(1)[0] = 1
					a.Release()
				}
			}))
	}

	const elements = 1_000_000
	a := arena.NewArena(arena.Options{MaxRetained: 16 << 20})
	defer a.Close()
	slice := func(name string, ops int, makeOne func() []int64) measure.Side {
		return measure.Side{Name: name, Round: func() float64 {
			makeOne()
			return measure.NanosPerOp(ops, func(ops int) {
				for i := range ops {
					a.Reset()
					escaped.values = makeOne()
					escaped.values[elements-1] = int64(i)
				}
			})
		}}
	}
	r.Compare("A slice of a million int64", "ns",
		slice("make", 50, func() []int64 { return make([]int64, elements) }),
		slice("arena.MakeSlice", 50, func() []int64 { return arena.MakeSlice[int64](a, elements, elements) }),
		slice("arena.MakeSliceUninit", 1_000_000, func() []int64 { return arena.MakeSliceUninit[int64](a, elements, elements) }))
}
