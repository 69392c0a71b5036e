package bump

import (
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// This file serves the containers that decode values into a user's arena. They know
// types only by reflection, and cannot see the fields of an arena.Arena.

// Embedded is an Arena without exported methods. arena.Arena embeds it, which lets
// [Of] find the engine and adds nothing to the public API.
type Embedded Arena

func (e *Embedded) engine() *Arena { return (*Arena)(e) }

// Of returns the engine of an *arena.Arena, which must not be nil.
func Of(outer interface{ engine() *Arena }) *Arena {
	a := outer.engine()
	a.RefuseCopy()
	return a
}

// Bytes returns n packed bytes that are not cleared, with len == cap. Like Values,
// it panics with the error that the calls of package arena panic with.
func (a *Arena) Bytes(n int) []byte {
	if a.HasRoom(n) {
		return a.Take(n)
	}
	b, err := Slice[byte](a, n, Uninit)
	mustSucceed(err)
	return b
}

// Values returns n zero values of type elem. It is never nil.
//
// They are in Go's heap, even if the arena has a Backing. Their user did not ask for each, and will
// pass them anywhere. ed25519.Sign, for one, calls weak.Make on its key, which ends the process
// for any other memory.
func (a *Arena) Values(elem reflect.Type, n int) unsafe.Pointer {
	if supply, _ := a.source.(*account.Supply); elem.Size() == 0 || !xunsafe.TypeHasPointers(elem) && !supply.IsBacked() {
		return a.values(&a.raw, n, int(elem.Size()), elem.Align(), Zeroed)
	}
	id := xunsafe.TypeIDOf(elem)
	s := a.find(id)
	if s == nil {
		s = a.addStore(id, int(elem.Size()), reflectedElements(elem))
	}
	return a.values(s, n, s.unit, 1, Uninit) // the cursor is at an element already
}

// nothing is the address of values that take no room.
var nothing uint64

func (a *Arena) values(s *store, n, unit, align int, fill Fill) unsafe.Pointer {
	high, low := bits.Mul(uint(n), uint(unit))
	if n < 0 || high != 0 || low > math.MaxInt {
		mustSucceed(CountError(n, unit))
	}
	size, start := int(low), xunsafe.AlignUp(s.off, align)
	if size == 0 {
		mustSucceed(a.Check())
		return unsafe.Pointer(&nothing)
	}
	if size > s.end-start {
		p, err := a.takeFromNext(s, size, fill)
		mustSucceed(err)
		return p
	}
	p := s.take(start, size)
	if fill == Zeroed {
		clear(unsafe.Slice((*byte)(p), size))
	}
	return p
}

func mustSucceed(err error) {
	if err != nil {
		panic(fmt.Errorf("arena: %w", err))
	}
}
