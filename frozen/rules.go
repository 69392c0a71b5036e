package frozen

import (
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
)

// A Rule says what to do with a type or a field that you cannot tag, private ones included.
// Errors, reports and [Rehearse] print the rule that helps, ready to be pasted.
//
// A rule names a type by its import path and name, without type arguments, and a field by
// that of its struct, a dot and its own:
//
//	frozen.Keep("example.com/shop.Tier")
//	frozen.Mutable("github.com/RoaringBitmap/roaring/v2.roaringArray.needCopyOnWrite")
//
// A rule for a type also covers pointers to it. One for a type that a value does not have does
// nothing, so one list can serve every call. Naming a field that its struct lacks is an error.
type Rule layout.SealedRule

func (r Rule) open() layout.Rule { return layout.SealedRule(r).Open() }

// TypeName returns the name by which a rule knows T.
func TypeName[T any]() string { return layout.TypeName(reflect.TypeFor[T]()) }

// Keep has the copy refer to what the original does, as the tag `memyard:"keep"` does. It is for
// singletons, owners of resources, and pointers whose length is kept elsewhere.
func Keep(name string) Rule { return Rule(layout.Rule{Action: layout.Keep, Name: name}.Seal()) }

// Drop leaves zero in the copy or the file, as the tag `memyard:"drop"` does.
func Drop(name string) Rule { return Rule(layout.Rule{Action: layout.Drop, Name: name}.Seal()) }

// Mutable is for what is written to even by readers. It is copied into ordinary memory, with the
// struct that holds it and all that it leads to. A string that it names shares its bytes with no other.
func Mutable(name string) Rule { return Rule(layout.Rule{Action: layout.Mutable, Name: name}.Seal()) }

// Plain says that something is only data, so that it is copied and frozen where memyard would
// have guessed otherwise: although a package-level variable points to it, it has a Close method,
// it is an error or a private *byte, or it lies behind a sync.Once or another module's lock.
func Plain(name string) Rule { return Rule(layout.Rule{Action: layout.Plain, Name: name}.Seal()) }

// Prepare has f called on each T of the original before it is copied, to fill in what a read would
// otherwise write later. f may be called more than once for one value, and is not called for the
// keys of maps or for what is frozen already.
func Prepare[T any](f func(*T)) Rule { return PrepareField("", f) }

// PrepareField is [Prepare] for one field, whose type is T or is defined as T.
func PrepareField[T any](name string, f func(*T)) Rule {
	return Rule(layout.Rule{Action: layout.Prepare, Name: name, Type: reflect.TypeFor[T](), Apply: func(p unsafe.Pointer, _ reflect.Type) { f((*T)(p)) }}.Seal())
}

// Supply is for a field that a file cannot hold, such as a function. [SaveWith] leaves it out, and
// [Load] sets it to value in every struct that has it. The other calls ignore this rule.
func Supply[T any](name string, value T) Rule {
	set := func(p unsafe.Pointer, t reflect.Type) {
		reflect.NewAt(t, p).Elem().Set(reflect.ValueOf(&value).Elem().Convert(t))
	}
	return Rule(layout.Rule{Action: layout.Supply, Name: name, Type: reflect.TypeFor[T](), Apply: set, IsSupplied: true}.Seal())
}

// What a call does about a Supply.
const (
	copying layout.Action = 0
	saving                = layout.Drop
)

func rulesFor(rules []Rule, forSupply layout.Action) (compiled []layout.Rule) {
	for _, sealed := range rules {
		r := sealed.open()
		if r.Action == layout.Supply {
			r.Action = forSupply
		}
		if r.Action != 0 {
			compiled = append(compiled, r)
		}
	}
	return compiled
}

// supplying returns the rules for copying a value that has just been loaded. What they supply is
// the user's own, so it is kept.
func supplying(rules []Rule) (changed []Rule) {
	for _, sealed := range rules {
		r := sealed.open()
		if r.Action == layout.Supply {
			r.Action = layout.Prepare
			changed = append(changed, Keep(r.Name))
		}
		changed = append(changed, Rule(r.Seal()))
	}
	return changed
}
