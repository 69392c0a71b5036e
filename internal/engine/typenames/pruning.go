package typenames

import (
	"fmt"
	"hash/fnv"
	"reflect"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// The linker keeps a method that is not called directly only if the program puts its type in
// an interface, and also calls a method of that name and type through an interface. So a program
// that only loads a type may lack methods that it calls, and such a call is fatal.
//
// The executable records neither of the two conditions, and most types lack some methods that
// nobody calls. So this file goes by three signs that a type was never put in an interface:
//
//   - It lacks a method that is sure to be called through an interface, because the linker kept
//     a wrapper of it for another type, and only such calls use wrappers.
//   - It has none of the methods of the interface that is to hold it.
//   - It has none of the methods of any interface that it implements.
//
// The last two pass over markers, which are there to seal an interface and are never called. They
// also fit a program that calls none of those methods, so two things overrule them: the type has a
// wrapper of its own, or the file comes from the same program, perhaps from an older build.

// Witness returns what a file records of the program that has had a t in an interface: a hash of its
// main package, and of whether t has any method in it. That is 0 if t is vouched for.
func (s *Scope) Witness(t reflect.Type) uint64 {
	r := registered()
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.isVouchedFor(r, t) {
		return 0
	}
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, programName(), slices.ContainsFunc(xunsafe.MethodsOf(receiverOf(t)), xunsafe.Method.IsLinked))
	return hash.Sum64() | 1
}

var programName = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != "" && info.Path != "command-line-arguments" {
		return info.Path
	}
	return strconv.FormatUint(linked().code, 16)
})

// receiverOf returns the type for which [xunsafe.MethodsOf] gives the methods of t.
func receiverOf(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Pruned returns a type among t and its parts whose methods seem to have been left out, or nil.
// t comes from a file with that witness, and is to be held by a variable of the interface type holder.
func (s *Scope) Pruned(t reflect.Type, witness uint64, holder reflect.Type) reflect.Type {
	if own := s.Witness(t); own == 0 || own == witness {
		return nil
	}
	parts := newReach()
	parts.add(t)
	for part := range parts.types {
		if slices.ContainsFunc(xunsafe.MethodsOf(part), func(m xunsafe.Method) bool { return !m.IsLinked() && surelyCalled()[m.Signature] }) {
			return part
		}
	}
	receiver := receiverOf(t)
	if slices.ContainsFunc(xunsafe.MethodsOf(receiver), func(m xunsafe.Method) bool { return m.IsLinked() && m.IsWrapper(receiver) }) {
		return nil
	}
	var implemented []xunsafe.Signature
	for _, other := range linked().interfaces {
		if t.Implements(other) {
			implemented = append(implemented, xunsafe.SignaturesOf(other)...)
		}
	}
	if lacksAll(receiver, xunsafe.SignaturesOf(holder)) || lacksAll(receiver, implemented) {
		return t
	}
	return nil
}

var surelyCalled = sync.OnceValue(func() map[xunsafe.Signature]bool {
	called := map[xunsafe.Signature]bool{}
	for _, types := range linked().byName {
		for _, t := range types {
			for _, m := range xunsafe.MethodsOf(t) {
				if m.IsLinked() && !called[m.Signature] && m.IsWrapper(t) {
					called[m.Signature] = true
				}
			}
		}
	}
	return called
})

// lacksAll reports whether *t should have some of these methods, and has none.
func lacksAll(t reflect.Type, signatures []xunsafe.Signature) (lacksSome bool) {
	exported := reflect.PointerTo(t).NumMethod()
	for i, m := range xunsafe.MethodsOf(t) { // the exported ones come first
		switch {
		case !slices.Contains(signatures, m.Signature):
		case m.IsLinked():
			return false
		case i < exported || m.Type != xunsafe.SignaturesOf(reflect.TypeFor[marked]())[0].Type:
			lacksSome = true
		}
	}
	return lacksSome
}

// A marker is a method that is not exported, takes nothing and returns nothing.
type marked interface{ marker() }
