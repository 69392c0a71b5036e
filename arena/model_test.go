package arena_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
)

// A model drives an arena at random. Every allocation is checked to be zero, filled
// with values made from a stamp of its own, and checked again for as long as it
// should be valid. Heap objects in those values are referred to from nowhere else.
type model struct {
	*testing.T
	random  *rand.Rand
	arena   *arena.Arena
	options arena.Options
	stamp   int
	live    []func() bool // whether each allocation is intact
	marks   []modelMark
}

type modelMark struct {
	mark arena.Mark
	live int
	used int64
}

// refused reports whether err is a refusal that the options allow.
func (m *model) refused(err error) bool {
	if err != nil && (!errors.Is(err, memyard.ErrOutOfMemory) || m.options.MaxBytes == 0 && m.options.Budget == nil) {
		m.Fatal(err)
	}
	return err != nil
}

// orError turns the panic of a plain form into an error.
func orError[V any](f func() V) (v V, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = p.(error)
		}
	}()
	return f(), nil
}

func (m *model) count() int { return m.random.IntN(1 << m.random.IntN(10)) }

// step returns an action that allocates values of T in one of the ways.
func step[T comparable](fromStamp func(int) T, toStamp func(T) int) func(*model) {
	return func(m *model) {
		m.stamp++
		stamp, n := m.stamp, m.count()
		var s []T
		var err error
		switch m.random.IntN(3) {
		case 0:
			s, err = orError(func() []T { return unsafe.Slice(arena.New[T](m.arena), 1) })
		case 1:
			s, err = orError(func() []T { return arena.MakeSlice[T](m.arena, n/2, n) })
		default:
			for i := 0; i < 4 && err == nil; i++ {
				if s, err = arena.TryAppend(m.arena, s, make([]T, m.random.IntN(n/4+2))...); m.random.IntN(8) == 0 {
					_, _ = m.arena.TryAlloc(1)
				}
			}
		}
		if !m.refused(err) {
			track(m, s[:cap(s)], true, func() T { return fromStamp(stamp) }, func(v T) bool { return toStamp(v) == toStamp(fromStamp(stamp)) })
		}
	}
}

func track[T comparable](m *model, s []T, zeroed bool, value func() T, isValue func(T) bool) {
	for i := range s {
		if zeroed && s[i] != *new(T) || address(&s[i])%unsafe.Alignof(s[i]) != 0 {
			m.Fatalf("element %d of a new %T at %p is %v", i, s, &s[i], s[i])
		}
		s[i] = value()
	}
	m.live = append(m.live, func() bool { return !slices.ContainsFunc(s, func(v T) bool { return !isValue(v) }) })
}

func rawBytes(m *model) {
	m.stamp++
	stamp, n, align := byte(m.stamp)|1, m.count()*(1+m.random.IntN(2)*20), 1<<m.random.IntN(9)
	way := m.random.IntN(3)
	b, err := orError([]func() []byte{
		func() []byte { return m.arena.AllocUninit(n) },
		func() []byte { return m.arena.Alloc(n) },
		func() []byte { return m.arena.AllocAligned(n, align) },
	}[way])
	if m.refused(err) {
		return
	}
	if len(b) != n || cap(b) != n {
		m.Fatalf("asked for %d bytes, got len %d and cap %d", n, len(b), cap(b))
	}
	track(m, b, way != 0, func() byte { return stamp }, func(v byte) bool { return v == stamp })
}

// tagged makes many types with pointers, so that some share a bucket.
type tagged[Tag any] struct {
	_   [0]Tag
	ref *[2]int
}

func taggedStep[Tag comparable]() func(*model) {
	return step(func(n int) tagged[Tag] { return tagged[Tag]{ref: &[2]int{n}} }, func(v tagged[Tag]) int { return v.ref[0] })
}

func fourTaggedSteps[Tag comparable]() []func(*model) {
	return []func(*model){taggedStep[[1]Tag](), taggedStep[[2]Tag](), taggedStep[[3]Tag](), taggedStep[[4]Tag]()}
}

func allocations() []func(*model) {
	type wide struct {
		_    [100]int32
		text string
	}
	common := []func(*model){
		rawBytes, rawBytes,
		step(func(n int) int64 { return int64(n) }, func(v int64) int { return int(v) }),
		step(func(n int) [3]byte { return [3]byte{1, byte(n), 1} }, func(v [3]byte) int { return int(v[0]) + int(v[1]) + int(v[2]) }),
		step(func(n int) complex128 { return complex(1, float64(n)) }, func(v complex128) int { return int(real(v) + imag(v)) }),
		step(func(n int) wide { return wide{text: "#" + strconv.Itoa(n)} }, func(v wide) int { n, _ := strconv.Atoi(v.text[1:]); return n }),
		step(func(n int) any { return &[2]int{n} }, func(v any) int { return v.(*[2]int)[0] }),
	}
	return slices.Concat(common, common, common, fourTaggedSteps[int8](), fourTaggedSteps[int16](), fourTaggedSteps[int32](), fourTaggedSteps[bool]())
}

func (m *model) verify() {
	if i := slices.IndexFunc(m.live, func(intact func() bool) bool { return !intact() }); i >= 0 {
		m.Fatalf("allocation %d of %d was changed", i, len(m.live))
	}
	s := m.arena.Stats()
	if s.Used > s.Committed || m.options.MaxBytes > 0 && s.Committed > int64(m.options.MaxBytes) ||
		m.options.Budget != nil && m.options.Budget.Used() != s.Committed {
		m.Fatalf("%+v", s)
	}
}

func (m *model) rewind() {
	m.marks = m.marks[:1+m.random.IntN(len(m.marks))]
	to := m.marks[len(m.marks)-1]
	m.arena.Rewind(to.mark)
	m.live = m.live[:to.live]
	if used := m.arena.Stats().Used; used != to.used && !m.options.Strict && m.options.Debug.GuardEvery != 1 {
		m.Fatalf("Used is %d after Rewind, and was %d at the mark", used, to.used)
	}
}

func (m *model) reset() {
	m.verify()
	m.arena.Reset()
	m.live, m.marks = nil, nil
	if s := m.arena.Stats(); s.Used != 0 || m.options.MaxRetained > 0 && s.Committed > int64(m.options.MaxRetained) {
		m.Fatalf("after Reset: %+v", s)
	}
}

func (m *model) run(steps int) {
	allocations := allocations()
	for range steps {
		switch choice := m.random.IntN(200); {
		case choice == 0:
			runtime.GC()
			m.verify()
		case choice < 5:
			m.reset()
		case choice < 20:
			m.marks = append(m.marks, modelMark{m.arena.Mark(), len(m.live), m.arena.Stats().Used})
		case choice < 30 && len(m.marks) > 0:
			m.rewind()
		default:
			allocations[m.random.IntN(len(allocations))](m)
		}
	}
	m.verify()
}

func TestAgainstAModel(t *testing.T) {
	for name, options := range map[string]func(*testing.T) arena.Options{
		"default":  func(*testing.T) arena.Options { return arena.Options{} },
		"tiny":     func(*testing.T) arena.Options { return arena.Options{ChunkSize: 5, MaxRetained: 20_000} },
		"strict":   func(*testing.T) arena.Options { return arena.Options{Strict: true} },
		"limit":    func(*testing.T) arena.Options { return arena.Options{MaxBytes: 50_000} },
		"budget":   func(*testing.T) arena.Options { return arena.Options{Budget: memyard.NewBudget(50_000)} },
		"off-heap": func(t *testing.T) arena.Options { return arena.Options{Backing: offHeap(t), MaxRetained: 50_000} },
		"awkward":  func(t *testing.T) arena.Options { return arena.Options{Backing: newAwkward(t), MaxRetained: 50_000} },
	} {
		for seed := range uint64(6) {
			if testing.Short() && seed%4 != 0 {
				continue
			}
			checked := seed >= 4
			t.Run(fmt.Sprint(name, "/", seed, "/checked=", checked), func(t *testing.T) {
				m := &model{T: t, random: rand.New(rand.NewPCG(seed, 0)), options: options(t)}
				if checked {
					m.options.Debug.GuardEvery = 1
				}
				m.arena = arena.NewArena(m.options)
				defer m.arena.Close()
				m.run(3000)
			})
		}
	}
}
