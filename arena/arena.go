package arena

import (
	"fmt"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/owner/account"
)

// An Arena owns the memory that it hands out, which never moves and is valid
// until Reset, Close, a Rewind to an earlier mark, or [Pool.Put]. One goroutine
// may call it at a time. The zero value is ready, and needs no Close. A copy of one
// that was made by NewArena, or has been used, panics at its first call.
type Arena struct {
	embedded
	account *account.Account // if made by NewArena
	pool    *Pool            // if made by a Pool
	lease   *lease           // likewise
}

// embedded is the engine, in the form that [bump.Of] finds.
type embedded = bump.Embedded

func (a *Arena) engine() *bump.Arena {
	if a == nil {
		panic(errNil)
	}
	a.fast().RefuseCopy()
	return a.fast()
}

// fast is engine for the fast paths, to which the test for nil would add a tenth.
// With a nil arena they panic as any nil pointer does.
func (a *Arena) fast() *bump.Arena { return (*bump.Arena)(&a.embedded) }

var errNil = fmt.Errorf("arena: %w: the arena or pool is nil; make one with its constructor, or get the arena from a Pool", memyard.ErrInvalidArgument)

// NewArena returns an arena that has no chunk yet.
func NewArena(o Options) *Arena {
	a := new(Arena)
	openAccount(a, func(opened *account.Account) { a.account = opened }, "arena.Arena", o, nil, nil)
	a.engine().Init(o.policy(), o.supply(a.account))
	return a
}

// Reset frees every allocation and keeps up to [Options.MaxRetained] bytes of
// chunks. Pointer-free data costs it nothing. Values that hold pointers are
// cleared, so that what they referred to can be collected.
func (a *Arena) Reset() {
	check(a.engine().Check())
	a.fast().Reset()
}

// Close frees every allocation and gives back every chunk. It may be repeated;
// any later allocation fails with [memyard.ErrClosed]. An arena that belongs to
// a [Pool] refuses with an error.
func (a *Arena) Close() error {
	engine := a.engine()
	if a.pool != nil {
		return fmt.Errorf("arena: %w: an arena from a pool is not closed but put back", memyard.ErrInvalidArgument)
	}
	engine.Close()
	a.account.Close()
	return nil
}

// A Mark is a point in an arena's allocations to which it can be rewound.
type Mark struct{ mark bump.Mark }

// Mark returns the present point. It is valid until Reset, or a Rewind to an
// earlier point.
func (a *Arena) Mark() Mark {
	check(a.engine().Check())
	return Mark{a.engine().Mark()}
}

// Rewind frees what was allocated after m, including room that [Append] has added
// to older slices, and keeps the chunks. It may be repeated with the same mark.
// It panics with [memyard.ErrInvalidArgument] if m is not valid for this arena.
func (a *Arena) Rewind(m Mark) {
	check(a.engine().Check())
	check(a.engine().Rewind(m.mark))
}

// Stats are the figures of one arena.
type Stats struct {
	Used      int64 // bytes consumed since Reset, with alignment gaps and the unused ends of chunks left behind
	Committed int64 // total size of the chunks
	Chunks    int
}

// Stats returns the arena's figures.
func (a *Arena) Stats() Stats {
	chunks, held := a.engine().Held()
	return Stats{Used: int64(a.engine().Used()), Committed: int64(held), Chunks: chunks}
}

// Contains reports whether p points into a chunk that a is using, so that what is
// there must be copied to outlive Reset. It takes time in proportion to the
// number of chunks.
func Contains[T any](a *Arena, p *T) bool { return a.engine().Contains(uintptr(unsafe.Pointer(p))) }

// named puts the package's name before an error of the engine.
func named[V any](v V, err error) (V, error) {
	if err != nil {
		err = addName(err)
	}
	return v, err
}

func addName(err error) error { return fmt.Errorf("arena: %w", err) }

func check(err error) {
	if err != nil {
		panic(addName(err))
	}
}

// must turns the result of a Try form into that of the plain form.
func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}
