package frozen

import (
	"fmt"
	"reflect"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/singleton"
	"github.com/memyard/memyard/internal/engine/typenames"
)

// Register lets files hold, in interfaces, every type of T's module and of the modules that T's
// fields reach, private types too. It serves [Save] and [Load], and the maps and caches of
// packages offmap and offcache. [Copy] needs no registering.
//
// Most programs never call it. The modules that the saved type itself reaches are allowed
// already, and so are booleans, numbers, strings, times, and all pointers, slices, arrays and maps
// of allowed types. Each package of the standard library counts as a module.
//
// It also makes the linker keep T and its methods, which a program that only loads may need.
// A file knows T by its import path and name; see [RegisterName] for a type that moves.
//
// It panics if another type has been registered under that name.
func Register[T any]() { register(reflect.TypeFor[T](), typenames.Of(reflect.TypeFor[T]())) }

// RegisterName is [Register] under a name of your choice. T must be the very type that the
// interface holds, so name *Circle if it holds pointers. A type may have several
// names: Load knows them all, and Save uses the one registered last.
//
// It panics if T is an interface, or if another type has the name.
func RegisterName[T any](name string) {
	t := reflect.TypeFor[T]()
	if t.Kind() == reflect.Interface {
		panic(fmt.Errorf("frozen: %w: %v is an interface; name the types that it holds", memyard.ErrInvalidArgument, t))
	}
	register(t, name)
}

func register(t reflect.Type, name string) {
	if err := typenames.Register(t, name); err != nil {
		panic(fmt.Errorf("frozen: %w", err))
	}
}

// RegisterBuilder is for a program that loads a T from another program's file. It makes the linker keep
// the functions that build a T, and so the private types that those put in interfaces, with their methods.
// They are never called. Name all that it takes to build what the file holds: a call of a method that the
// linker has left out ends the program.
//
// It panics unless builders are one or more functions.
func RegisterBuilder[T any](builders ...any) {
	if err := typenames.RegisterBuilder(reflect.TypeFor[T](), builders...); err != nil {
		panic(fmt.Errorf("frozen: %w", err))
	}
}

// RegisterSingleton gives a name to the object that pointer points to, which the program compares
// by its address:
//
//	frozen.RegisterSingleton("tier/gold", Gold)
//
// [Save] then writes the name, and [Load] refers to the object that has it in that process. [Copy]
// and [Thaw] keep it wherever it lies, as they do one in a package-level variable. It is never
// freed. An object may have several names: Load knows them all, and Save uses the last.
//
// It panics if pointer is nil or no pointer, or if another object has the name.
func RegisterSingleton[P any](name string, pointer P) {
	p := reflect.ValueOf(pointer)
	if p.Kind() != reflect.Pointer || p.IsNil() {
		panic(fmt.Errorf("frozen: %w: the singleton %q must be a pointer that is not nil, and is a %T", memyard.ErrInvalidArgument, name, pointer))
	}
	if err := singleton.Name(singleton.Named{Name: name, Type: p.Type(), Pointer: p.UnsafePointer()}); err != nil {
		panic(fmt.Errorf("frozen: %w", err))
	}
}
