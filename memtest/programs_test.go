//memvet:ignore these programs make mistakes on purpose

package memtest_test

import (
	"fmt"
	"sync"
	"testing"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/bytepool"
	goarena "github.com/memyard/memyard/compat/arena"
	"github.com/memyard/memyard/compat/z"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memprof"
	"github.com/memyard/memyard/memtest"
	"github.com/memyard/memyard/records"
	"github.com/memyard/memyard/slotmap"
)

// Everything in this file is wrong on purpose.

var blockAllocators = []struct {
	name                  string
	main, ignoresBadFrees bool
	make                  func(t *testing.T) memyard.Allocator
}{
	{name: "heap", make: func(t *testing.T) memyard.Allocator { return memtest.Heap(t) }},
	{name: "byte pool", make: func(t *testing.T) memyard.Allocator { return memtest.BytePool(t) }},
	{name: "any allocator", make: func(t *testing.T) memyard.Allocator { return memtest.Allocator(t, memyard.GoHeap{}) }},
	{name: "default heap", main: true, make: func(*testing.T) memyard.Allocator { return malloc.Default() }},
	{name: "global pool", main: true, make: func(*testing.T) memyard.Allocator { return globalPool }},
	{name: "z", main: true, ignoresBadFrees: true, make: func(*testing.T) memyard.Allocator { return zCalloc{} }},
}

// These are made before memtest.Main runs.
var (
	globalPool   = bytepool.New(bytepool.Options{})
	globalArenas arena.Pool
)

type zCalloc struct{}

func (zCalloc) TryAlloc(n int) ([]byte, error) { return z.Calloc(n, "test"), nil }
func (zCalloc) Free(b []byte)                  { z.Free(b) }

func allocate(a memyard.Allocator, n int) []byte {
	b, err := a.TryAlloc(n) // @allocate
	if err != nil {
		panic(err)
	}
	return b
}

func leak(a memyard.Allocator) {
	a.Free(allocate(a, 50))
	allocate(a, 100) // @leakOne
	for range 3 {
		allocate(a, 200) // @leakMany
	}
}

func freeTwice(a memyard.Allocator) {
	b := allocate(a, 100)
	a.Free(b) // @firstFree
	defer a.Free(allocate(a, 100))
	a.Free(b) // @secondFree
}

func readAfterFree(a memyard.Allocator) {
	b := allocate(a, 5)
	copy(b, "first")
	view := xunsafe.String(b)
	a.Free(b) // @freeFirst
	copy(allocate(a, 5), "other")
	fmt.Printf("read %q\n", []byte{view[0], view[1], view[2], view[3], view[4]}) // @readView
}

func writeAfterFree(a memyard.Allocator) {
	b := allocate(a, 100)
	a.Free(b) // @freeBeforeWrite
	b[7] = 1
}

//go:nocheckptr
func overflow(a memyard.Allocator, n int) {
	b := allocate(a, n)
	*(*byte)(unsafe.Add(unsafe.Pointer(&b[0]), n)) = 1 // @overflow
	a.Free(b)
}

func leakAnArena(p *arena.Pool) {
	first := p.Get()
	second := p.Get() // @leakedGet
	third := p.Get()
	for _, a := range []*arena.Arena{first, second, third} {
		a.Alloc(100)
	}
	p.Put(first)
	p.Put(third)
}

type user struct {
	name string
	age  int
}

// dropped returns a program that makes an owner, uses it and forgets it.
func dropped(kind string, use func()) wrongProgram {
	return wrongProgram{
		name: "dropped " + kind, needs: true, passes: true, run: func(t *testing.T) { awaitReport(t, use) },
		says: []string{"leak: " + kind, "dropped without Close", "it was made at", "programs_test.go"},
	}
}

func otherPrograms() []wrongProgram {
	return []wrongProgram{
		{
			name: "arena not put back", needs: true, run: func(t *testing.T) { leakAnArena(memtest.ArenaPool(t)) },
			says: []string{"leak: arena.Pool has 1 arena not put back", "@leakedGet"}, saysNot: "bytes in",
		},
		{
			name: "arena of a global pool not put back", main: true, needs: true, run: func(*testing.T) { leakAnArena(&globalArenas) },
			says: []string{"leak: arena.Pool has 1 arena not put back", "@leakedGet"},
		},
		{
			name: "arena put twice", needs: true, says: []string{"double free", "@got", "@firstPut", "@secondPut"},
			run: func(t *testing.T) {
				p := memtest.ArenaPool(t)
				a := p.Get() // @got
				p.Put(a)     // @firstPut
				defer p.Put(p.Get())
				p.Put(a) // @secondPut
			},
		},
		{
			name: "arena bytes after Reset", needs: faultsSpeak, says: []string{"use after free", "@arenaAlloc", "and freed at", "@reset", "@staleRead"},
			run: func(t *testing.T) {
				a := memtest.Arena(t)
				s := a.CloneString("first") // @arenaAlloc
				a.Reset()                   // @reset
				a.CloneString("other")
				fmt.Println(s[0]) // @staleRead
			},
		},
		{
			name: "arena values after Reset and Rewind", env: "guard=1", needs: true, passes: true,
			says: []string{`"kept" 0 "\xdb\xdb"`, "after Reset 0"},
			run: func(*testing.T) {
				var a arena.Arena
				kept, mark := a.CloneString("kept"), a.Mark()
				u, s := arena.New[user](&a), a.CloneString("aa")
				u.age = 30
				a.Rewind(mark)
				arena.New[user](&a).name = a.CloneString("bob")
				fmt.Printf("%q %d %q\n", kept, u.age, s)

				compat := goarena.NewArena(64, 0)
				v := goarena.New[user](compat)
				v.age = 30
				compat.Reset()
				fmt.Printf("after Reset %d\n", v.age)
			},
		},
		{
			name: "part of a buffer", needs: !asan,
			says: []string{"write after free, at byte 2 of the 100-byte block", "@freeHeader", "leak: bytepool.Pool has 38 bytes in 1 block", "double free", "@keep"},
			run: func(t *testing.T) {
				p := memtest.BytePool(t)
				b := p.Alloc(100)
				p.Keep(b, 50)      // @keep
				p.FreePart(b[:12]) // @freeHeader
				b[2] = 1
				err := p.TryFreePart(b[40:60])
				_ = p.Close()
				t.Error(err)
			},
		},
		{
			name: "chain not released", needs: true, says: []string{"leak: malloc.Heap", "@chainWrite"},
			run: func(t *testing.T) { _, _ = bytechain.New(memtest.Heap(t)).Write([]byte("x")) }, // @chainWrite
		},
		{
			name: "slot map not closed", needs: true, says: []string{"leak: malloc.Heap", "@slotNew"},
			run: func(t *testing.T) { slotmap.NewMap[int](slotmap.Options{Backing: memtest.Heap(t)}).New() }, // @slotNew
		},
		{
			name: "z.Allocator not released", main: true, needs: true, says: []string{`leak: malloc.Heap "z: builder" has 1024 bytes`, "@zAllocator"},
			run: func(*testing.T) { z.NewAllocator(1024, "builder") }, // @zAllocator
		},
		{
			name: "records not closed", main: true, needs: true, says: []string{"dropped without Close", "@buffer", "leak: records.Buffer", "@appendRecord"},
			run: func(*testing.T) {
				b, _ := records.NewBuffer(records.Options{}) // @buffer
				_ = b.Append([]byte("x"))                    // @appendRecord
			},
		},
		{
			name: "nothing wrong", main: true, needs: true, passes: true, saysNot: "memtest:",
			run: func(*testing.T) {
				globalPool.Free(globalPool.Alloc(10))
				globalArenas.Do(func(a *arena.Arena) { a.Alloc(10) })
				closed := malloc.NewHeap(malloc.Options{})
				closed.Alloc(10)
				_ = closed.Close()
				excused = malloc.NewHeap(malloc.Options{Name: "excused"})
				excused.Alloc(10)
			},
		},
		{
			name: "leak in production", env: "leaks=1", needs: true, passes: true,
			says: []string{`malloc.Heap "default" has 700 bytes in 4 blocks`, "@leakMany"},
			run: func(t *testing.T) {
				leak(malloc.Default())
				_ = memprof.WriteText(t.Output())
			},
		},
		sampledGuard("heap", func() memyard.Allocator { return malloc.Default() }),
		sampledGuard("byte pool", func() memyard.Allocator { return globalPool }),
		{
			name: "misspelt setting", env: "guards=5", needs: true, passes: true, says: []string{`memyard: MEMYARD: ignoring "guards=5": no such setting`},
			run: func(*testing.T) { malloc.Free(malloc.Alloc(1)) },
		},
		dropped("malloc.Heap", func() { malloc.NewHeap(malloc.Options{}).Alloc(1) }),
		dropped("bytepool.Pool", func() { bytepool.New(bytepool.Options{}).Alloc(1) }),
		dropped("arena.Arena", func() { arena.NewArena(arena.Options{Backing: malloc.Default()}).Alloc(1) }),
		dropped("arena.Concurrent", func() { arena.NewConcurrent(arena.Options{Backing: malloc.Default()}).Alloc(1) }),
		dropped("arena.Pool", func() {
			arena.NewPool(arena.Options{Backing: malloc.Default()}).Do(func(a *arena.Arena) { a.Alloc(1) })
		}),
		dropped("slotmap.Map", func() { slotmap.NewMap[int](slotmap.Options{Backing: malloc.Default()}).New() }),
		{name: "race with Free on a heap", needs: xunsafe.RaceEnabled, says: []string{"DATA RACE"}, run: func(*testing.T) { raceWithFree(malloc.Default()) }},
		{name: "race with Free on a pool", needs: xunsafe.RaceEnabled, says: []string{"DATA RACE"}, run: func(*testing.T) { raceWithFree(globalPool) }},
		{name: "race with a checked Free", needs: xunsafe.RaceEnabled, says: []string{"DATA RACE"}, run: func(t *testing.T) { raceWithFree(memtest.Heap(t)) }},
		{name: "asan on a heap", needs: asan, says: []string{"use-after-poison"}, run: func(*testing.T) { writeAfterFree(malloc.Default()) }},
		{name: "asan on a pool", needs: asan, says: []string{"use-after-poison"}, run: func(*testing.T) { writeAfterFree(globalPool) }},
	}
}

var excused *malloc.Heap

// sampledGuard is a server with a rare bug, in a goroutine that nothing prepared.
func sampledGuard(name string, allocator func() memyard.Allocator) wrongProgram {
	return wrongProgram{
		name: "sampled guard on a " + name, env: "guard=1000", needs: faultsSpeak,
		says: []string{"use after free", "@allocate", "@freeBeforeWrite", "fatal error: fault"},
		run: func(*testing.T) {
			var server sync.WaitGroup
			server.Go(func() {
				for range 100_000 {
					writeAfterFree(allocator())
				}
			})
			server.Wait()
		},
	}
}
