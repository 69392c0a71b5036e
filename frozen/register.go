package frozen

import (
	"fmt"
	"reflect"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/file"
	"github.com/memyard/memyard/internal/engine/singleton"
)

// Register lets [Save] and [Load] store values of type T in interfaces. T must be the
// very type that the interface holds, so register *Circle if it holds pointers. [Copy]
// needs no registering.
//
// A file knows T by its import path and name; see [RegisterName] for a type that moves.
// Booleans, numbers, strings, slices of those, time.Time, time.Duration and all that
// encoding/json decodes into an interface are registered already.
func Register[T any]() { RegisterName[T](file.NameOf(reflect.TypeFor[T]())) }

// RegisterName is [Register] under a name of your choice. A type may have several
// names: Load knows them all, and Save uses the one registered last.
//
// It panics if T is an interface, or if another type has the name.
func RegisterName[T any](name string) {
	t := reflect.TypeFor[T]()
	if t.Kind() == reflect.Interface {
		panic(fmt.Errorf("frozen: %w: %v is an interface; register the types that it holds", memyard.ErrInvalidArgument, t))
	}
	if err := file.Register(t, name); err != nil {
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
