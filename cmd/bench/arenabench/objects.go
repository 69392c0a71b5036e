package arenabench

import (
	"fmt"
	"strings"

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
	compare := func(title string, onHeap, inArena, inCompat func(ops int)) measure.Column {
		return r.Compare(title, measure.PerOp("new", objectOps, onHeap), measure.PerOp(arenaNew, objectOps, inArena), measure.PerOp(compatible, objectOps, inCompat))
	}
	r.Show([]measure.Column{
		compare("Without pointers (ns)", plainOnHeap, func(ops int) { plainInArena(a, ops) }, func(ops int) { plainInCompat(compat, ops) }),
		compare("With pointers (ns)", linkedOnHeap, func(ops int) { linkedInArena(a, ops) }, func(ops int) { linkedInCompat(compat, ops) }),
	}, measure.Over(arenaNew, "new"))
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
	const ours, peer = "arena.Arena.CloneString", "strings.Clone"
	each := r.Compare("A string (ns)",
		measure.PerOp(peer, objectOps, func(ops int) {
			var made [batch]string
			for range ops / batch {
				for i := range made {
					made[i] = strings.Clone(text)
				}
				check(&made)
			}
		}),
		measure.PerOp(ours, objectOps, func(ops int) {
			var made [batch]string
			for range ops / batch {
				for i := range made {
					made[i] = a.CloneString(text)
				}
				check(&made)
				a.Reset()
			}
		}),
		measure.PerOp(compatible, objectOps, func(ops int) {
			var made [batch]string
			for range ops / batch {
				for i := range made {
					made[i] = compat.AllocString(text)
				}
				check(&made)
				compat.Reset()
			}
		}))
	r.Show([]measure.Column{each}, measure.Over(ours, peer))
}

func pool(r *measure.Report) {
	const ops = 2_000_000
	r.Note("A get, one byte allocated and written, and a put, which resets the arena. The `sync.Pool` is a bare one of `*[64]byte`.")
	p, compat := arena.NewPool(arena.Options{}), goarena.NewArenaPool(64<<10, 0)
	defer p.Close()
	each := r.Compare("Get and put (ns)",
		measure.PoolPairSide(ops),
		measure.PerOp(arenaPool, ops, func(ops int) {
			for i := range ops {
				a := p.Get()
				*arena.New[byte](a) = byte(i)
				p.Put(a)
			}
		}),
		measure.PerOp(compatible, ops, func(ops int) {
			for i := range ops {
				a := compat.Get()
				*goarena.New[byte](a) = byte(i)
				compat.Put(a)
			}
		}))
	r.Show([]measure.Column{each}, measure.Over(arenaPool, measure.PoolPair))
}

func large(r *measure.Report) {
	r.Note("An allocator of a size is made, gives one byte, and is closed.")
	var columns []measure.Column
	for _, size := range []int{1 << 20, 16 << 20} {
		const ops = 16
		columns = append(columns, r.Compare(fmt.Sprintf("%d MiB (ns)", size>>20),
			measure.PerOp("arena.Arena with that ChunkSize", ops, func(ops int) {
				for range ops {
					a := arena.NewArena(arena.Options{ChunkSize: size})
					a.Alloc(1)[0] = 1
					measure.Must(a.Close())
				}
			}),
			measure.PerOp("arena.Arena, growing from its default size", ops, func(ops int) {
				for range ops {
					a := arena.NewArena(arena.Options{MaxRetained: size})
					a.Alloc(1)[0] = 1
					measure.Must(a.Close())
				}
			}),
			measure.PerOp(compatible, ops, func(ops int) {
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
			})))
	}
	r.Show(columns)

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
	r.Show([]measure.Column{r.Compare("A slice of a million int64 (ns)",
		slice("make", 50, func() []int64 { return make([]int64, elements) }),
		slice("arena.MakeSlice", 50, func() []int64 { return arena.MakeSlice[int64](a, elements, elements) }),
		slice("arena.MakeSliceUninit", 1_000_000, func() []int64 { return arena.MakeSliceUninit[int64](a, elements, elements) }))})
}
