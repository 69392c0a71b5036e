package misuse

import (
	"io"
	"os"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/adapt/arrowmem"
	"github.com/memyard/memyard/adapt/grpcmem"
	"github.com/memyard/memyard/adapt/httpmem"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/bytepool"
	compatarena "github.com/memyard/memyard/compat/arena"
	"github.com/memyard/memyard/compat/gomem"
	"github.com/memyard/memyard/compat/z"
	"github.com/memyard/memyard/extent"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/intern"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memlimit"
	"github.com/memyard/memyard/memprof"
	"github.com/memyard/memyard/offcache"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/records"
	"github.com/memyard/memyard/slotmap"
)

// subjects has every exported type that has methods. A type that can be ended has a
// function that uses one and ends it. The functions after that take the type first,
// and stand in for the generic methods that Go lacks.
var subjects = []subject{
	of[memyard.Budget](nil),
	of[memyard.GoHeap](nil),
	of(func() *memyard.Current[*malloc.Heap] {
		c := new(memyard.Current[*malloc.Heap])
		check(c.Replace(malloc.NewHeap(malloc.Options{})))
		return closed(c)
	}),

	of(closedHeap, malloc.New[int], malloc.TryNew[int], malloc.Delete[int], malloc.MakeSlice[int],
		malloc.TryMakeSlice[int], malloc.Append[int], malloc.TryAppend[int], malloc.FreeSlice[int],
		malloc.TryDelete[int], malloc.TryFreeSlice[int]),
	of(func() *malloc.Local {
		l := malloc.Default().NewLocal()
		for range 100 {
			l.Free(l.Alloc(10))
		}
		return closed(l)
	}, malloc.LocalNew[int], malloc.TryLocalNew[string], malloc.LocalDelete[int], malloc.TryLocalDelete[int]),
	of[malloc.Ptr[int]](nil),
	of[malloc.Slice[int]](nil),

	of(func() *arena.Arena { return closed(usedArena()) }, arena.New[int], arena.New[string], arena.TryNew[int], arena.Contains[int],
		arena.MakeSlice[int], arena.MakeSliceUninit[int], arena.TryMakeSlice[string], arena.Append[int], arena.TryAppend[int]),
	of(func() *arena.Concurrent {
		c := arena.NewConcurrent(arena.Options{Backing: malloc.Default()})
		c.Alloc(10)
		return closed(c)
	}, arena.ConcurrentNew[int], arena.ConcurrentMakeSlice[string], arena.TryConcurrentNew[string]),
	of(func() *arena.Pool {
		p := arena.NewPool(arena.Options{Backing: malloc.Default()})
		p.Do(func(a *arena.Arena) { a.Alloc(10) })
		return closed(p)
	}),
	of(func() *arena.Writer {
		a := usedArena()
		w := a.NewWriter()
		must(w.Write(key))
		closed(a)
		return w
	}),

	of[slotmap.Handle[int]](nil),
	of(func() *slotmap.Map[int] {
		m := slotmap.NewMap[int](slotmap.Options{Backing: malloc.Default()})
		m.New()
		return closed(m)
	}),

	of[extent.BestFit](nil),
	of[extent.Buddy](nil),
	of[extent.FirstFit](nil),
	of[extent.Segregated](nil),

	of(func() *bytepool.Pool {
		p := bytepool.New(bytepool.Options{})
		p.Alloc(10) //memvet:ignore Close frees it
		return closed(p)
	}),
	of(func() *bytechain.Chain {
		c, _ := releasedChain()
		return c
	}),
	of(func() *bytechain.Reader {
		_, r := releasedChain()
		return r
	}),

	of(func() *records.Buffer {
		b := must(records.NewBuffer(records.Options{}))
		check(b.Append(key))
		return closed(b)
	}),
	of(func() *records.Sorter {
		s := must(records.NewSorter(records.Options{}, records.Order{}))
		check(s.Append(key))
		return closed(s)
	}),
	of(func() *records.TypedSorter[string] {
		byValue := func(key []byte, v string) []byte { return append(key, v...) }
		s := must(records.NewTypedSorter(records.Options{}, records.TypedOrder[string]{Key: byValue}))
		check(s.Append("value"))
		return closed(s)
	}),
	of[records.PanicError](nil),
	of[records.Stage](nil),

	of(func() *offmap.Bytes {
		m := offmap.NewBytes(offmap.Options{})
		check(m.Set(key, key))
		return closed(m)
	}, offmap.ValuesOf[int]),
	of(func() *offmap.Map[int, int] {
		m := offmap.New[int, int](offmap.Options{})
		check(m.Set(1, 1))
		return closed(m)
	}),
	of(func() *offmap.Concurrent[string, string] {
		m := offmap.NewConcurrent[string, string](offmap.Options{})
		check(m.Set("name", "value"))
		return closed(m)
	}),
	of(func() *offmap.Values[int] {
		m := offmap.NewBytes(offmap.Options{})
		values := offmap.ValuesOf[int](m)
		check(values.Set(key, 1))
		closed(m)
		return values
	}),

	of(func() *offcache.Cache {
		c := must(offcache.New(offcache.Options{MaxBytes: 1 << 20}))
		check(c.Set(key, key))
		return closed(c)
	}),
	of(func() *offcache.Typed[string, int] {
		c := must(offcache.NewTyped[string, int](offcache.Options{MaxBytes: 1 << 20}))
		check(c.Set("key", 1))
		return closed(c)
	}),
	of[offcache.Reason](nil),

	of(func() *memlimit.Limiter {
		l := must(memlimit.Start(memlimit.Options{Total: 1 << 40}))
		l.Stop()
		return l
	}),
	of[memprof.Var](nil),
	of[frozen.Report](nil),
	of[intern.Table](nil, intern.Value[*int]),

	of(func() *arrowmem.Allocator { return arrowmem.New(closedHeap()) }),
	of(func() *grpcmem.Pool { return grpcmem.New(closedHeap(), grpcmem.Options{FreeDropped: true}) }),
	of(func() *httpmem.Middleware { return closed(httpmem.New(arena.Options{})) }),

	of(func() *compatarena.Arena {
		p := compatarena.NewArenaPool(1024, 4096)
		a := p.Get()
		p.Put(a)
		return a //memvet:ignore the misuse is under test
	}, compatarena.New[int], compatarena.MakeSlice[int], compatarena.Append[int]),
	of[compatarena.ArenaPool](nil),

	of[gomem.Allocator](nil),
	of[gomem.Block](nil),
	of[gomem.Buddy](nil, gomem.PutBuddy),
	of[gomem.Memory](nil),
	of[gomem.MemoryReader](nil),
	of[gomem.RecyclableMemory](nil),
	of(func() *gomem.MemoryAllocator {
		a := gomem.GetMemoryAllocator(1 << 16)
		a.Recycle()
		return a
	}),
	of(func() *gomem.ScalableMemoryAllocator {
		a := gomem.NewScalableMemoryAllocator(1 << 10)
		a.Malloc(10)
		a.Recycle()
		return a
	}),

	of(func() *z.Allocator {
		a := z.NewAllocator(1024, "")
		a.Allocate(10)
		a.Release()
		return a
	}),
	of(func() *z.AllocatorPool {
		p := z.NewAllocatorPool(1)
		p.Return(p.Get(1024, ""))
		p.Release()
		return p
	}),
	of(func() *z.Buffer {
		b := z.NewBuffer(1024, "")
		b.WriteSlice(key)
		check(b.Release())
		return b
	}),
	of[z.BufferType](nil),
	of(func() *z.MmapFile {
		file, _ := z.OpenMmapFile("mapped", os.O_RDWR|os.O_CREATE, 1024) // whose error says that the file is new
		check(file.Close(-1))
		return file
	}),
}

var key = []byte("key")

func closedHeap() *malloc.Heap {
	h := malloc.NewHeap(malloc.Options{})
	for range 200 { // enough to earn a processor cache
		h.Free(h.Alloc(1))
	}
	return closed(h)
}

func usedArena() *arena.Arena {
	a := arena.NewArena(arena.Options{Backing: malloc.Default()})
	a.Alloc(10)
	return a
}

// releasedChain returns a chain whose memory is unmapped, and a reader from before.
func releasedChain() (*bytechain.Chain, *bytechain.Reader) {
	h := malloc.NewHeap(malloc.Options{})
	c := bytechain.New(h)
	must(c.Write(key))
	r := c.NewReader()
	must(r.ReadByte())
	c.Release()
	closed(h)
	return c, r
}

func closed[T io.Closer](owner T) T {
	check(owner.Close())
	return owner
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
