package file

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/typenames"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A boxedType is a type of the file's list in the interface of an op.
type boxedType struct {
	op     *layout.Op
	number int
}

// A boxing says how an interface holds a type.
type boxing struct {
	boxedType
	typeWord unsafe.Pointer
	isDirect bool
}

func (r *reader) boxed(o *layout.Op, in image.Destination, i *xunsafe.Interface) {
	number := r.below(len(r.types))
	if number == 0 {
		return
	}
	listed, b := &r.types[number], r.boxingOf(o, number)
	switch slot := unsafe.Pointer(&i.Data); {
	case listed.singleton != nil:
		r.keepSingleton(o, in, slot, listed.singleton)
	case b.isDirect:
		require(r.number() == head(1, false), "a pointer in an interface is stored as an object")
		r.enter()
		r.elements(listed.Layout, image.Ref{At: slot, In: in}, 1)
		r.depth--
	default:
		r.box(o, listed.Layout, in, slot)
	}
	image.Store(in, unsafe.Pointer(&i.Type), b.typeWord)
}

func (r *reader) box(via *layout.Op, l *layout.Layout, in image.Destination, slot unsafe.Pointer) {
	length, isObject := r.head()
	require(length == 1, "an interface has a type and no value")
	if !isObject && l.IsScalar && r.SharesScalars() {
		r.boxScalar(via, l, in, slot)
		return
	}
	if !isObject {
		r.boxDepth++
		r.inline(via, l, 1, in, slot)
		r.boxDepth--
		return
	}
	number := r.objectNumber()
	o := &r.objects[number]
	require(r.number() == 0 && o.count == 1 && r.layoutOf(o) == l, "an interface refers to a value of another type")
	r.linkObject(via, in, slot, number, 0)
	if l.HasInterface && r.depth == r.boxDepth && r.objects[r.current].count == 1 {
		r.nestings = append(r.nestings, nesting{r.current, number})
	}
}

func (r *reader) boxScalar(via *layout.Op, l *layout.Layout, in image.Destination, slot unsafe.Pointer) {
	if l.HasPointers {
		r.string(&l.Ops[0], in, slot, l)
		return
	}
	clear(r.scalar[:])
	r.elements(l, image.Ref{At: unsafe.Pointer(&r.scalar), In: image.ReadOnly}, 1)
	image.Store(in, slot, r.BoxOfBytes(via, xunsafe.BytesOf(unsafe.Pointer(&r.scalar), l.Size)))
}

func (r *reader) boxingOf(o *layout.Op, number int) boxing {
	key, recent := boxedType{o, number}, &r.recentBoxings[(uintptr(unsafe.Pointer(o))/8*7+uintptr(number))%uintptr(len(r.recentBoxings))]
	if recent.boxedType != key {
		if *recent = r.boxings[key]; recent.typeWord == nil {
			*recent = r.newBoxing(key)
		}
	}
	return *recent
}

func (r *reader) newBoxing(key boxedType) boxing {
	var t reflect.Type
	var scope *typenames.Scope
	listed := r.types[key.number]
	if listed.singleton != nil {
		t = listed.singleton.Type
	} else {
		require(listed.isNamed, "a type in an interface has no name")
		t, scope = listed.Type, r.scope()
	}
	if err := codec.CheckHolder(scope, t, listed.witness, key.op.Type); err != nil {
		layout.Fail(fmt.Errorf("%w: %s %w", memyard.ErrTypeChanged, key.op.Path, err))
	}
	if r.boxings == nil {
		r.boxings = map[boxedType]boxing{}
	}
	r.boxings[key] = boxing{key, codec.TypeWord(t, key.op.Type), xunsafe.IsStoredDirectly(t)}
	return r.boxings[key]
}

// A nesting is an object that holds another as a box, with no pointer in between.
type nesting struct{ outer, inner int }

// requireNoBoxHoldsItself refuses what no program can build, since hashing or comparing
// it would overflow the stack. It takes away boxes that nothing holds until none is left.
func requireNoBoxHoldsItself(nestings []nesting) {
	inners, holders := map[int][]int{}, map[int]int{}
	for _, n := range nestings {
		inners[n.outer] = append(inners[n.outer], n.inner)
		holders[n.inner]++
	}
	var unheld []int
	for outer := range inners {
		if holders[outer] == 0 {
			unheld = append(unheld, outer)
		}
	}
	for ; len(unheld) > 0; unheld = unheld[1:] {
		for _, inner := range inners[unheld[0]] {
			if holders[inner]--; holders[inner] == 0 {
				delete(holders, inner)
				unheld = append(unheld, inner)
			}
		}
	}
	require(len(holders) == 0, "a value in an interface holds itself")
}
