package memvet

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file tells from types what frozen and intern leave in ordinary memory, where a store does no harm.

// staysOrdinary reports whether frozen may leave the allocation that target points into
// outside the image: it holds a lock, a function or something kept, or leads to one.
func (z *freeze) staysOrdinary(target ssa.Value) bool {
	seen := map[types.Type]bool{}
	var leads func(t types.Type) bool
	leads = func(t types.Type) bool {
		if seen[t] {
			return false
		}
		seen[t] = true
		if path := packageOf(t); path == "sync" || path == "sync/atomic" {
			return path == "sync" || hasPointers(t)
		}
		switch u := t.Underlying().(type) {
		case *types.Signature, *types.Chan:
			return true
		case *types.Pointer:
			return hasEndingMethod(t) || packageOf(t) != "time" && z.isKeptStruct(u.Elem()) || leads(u.Elem())
		case interface{ Elem() types.Type }:
			return leads(u.Elem())
		case *types.Struct:
			for i := range u.NumFields() {
				if isTagged(u, i) && hasPointers(u.Field(i).Type()) || leads(u.Field(i).Type()) {
					return true
				}
			}
		}
		return false
	}
	reference, ok := allocationOf(target).Type().Underlying().(interface{ Elem() types.Type })
	return ok && (z.isKeptStruct(reference.Elem()) && packageOf(reference.Elem()) != "time" || leads(reference.Elem()))
}

// guardsItsFields reports whether frozen leaves all that a struct leads to in ordinary
// memory: it has a sync.Once, or has a lock and is from another module.
func (z *freeze) guardsItsFields(t types.Type) bool {
	fields, ok := t.Underlying().(*types.Struct)
	if !ok {
		fields, ok = pointee(t).(*types.Struct)
	}
	path := packageOf(t)
	isOwn := path == "" || path == z.pass.Pkg.Path() || z.pass.Module != nil && strings.HasPrefix(path+"/", z.pass.Module.Path+"/")
	return ok && slices.ContainsFunc(slices.Collect(fields.Fields()), func(field *types.Var) bool {
		return packageOf(field.Type()) == "sync" && (!isOwn || namedOf(field.Type()).Name() == "Once")
	})
}

// isCopied reports whether frozen is sure to copy what a value of type t refers to. It
// may keep errors, owners, *byte, and the structs of memyard and the standard library.
func (z *freeze) isCopied(t types.Type) bool {
	pointer, ok := t.Underlying().(*types.Pointer)
	if !ok {
		return !isError(t) && !z.isKeptStruct(t)
	}
	return !isAnError(t) && !hasEndingMethod(t) && !z.isKeptStruct(pointer.Elem()) && !types.Identical(pointer.Elem().Underlying(), types.Typ[types.Byte])
}

// isLeftByIntern reports whether t refers to what intern does not share, and a program may thus go
// on changing: an owner of a resource, or a value with a lock, an atomic or a function in its own bytes.
func isLeftByIntern(t types.Type) bool {
	switch reference := t.Underlying().(type) {
	case *types.Pointer:
		return hasIdentity(reference.Elem()) || hasEndingMethod(t)
	case *types.Slice:
		return hasIdentity(reference.Elem())
	case *types.Map:
		return hasIdentity(reference.Elem())
	}
	return false
}

func hasEndingMethod(t types.Type) bool {
	return slices.ContainsFunc([]string{"Close", "Free", "Release", "Destroy"}, func(name string) bool {
		method, _, _ := types.LookupFieldOrMethod(t, false, nil, name)
		return method != nil
	})
}

func hasIdentity(t types.Type) bool {
	if path := packageOf(t); path == "sync" || path == "sync/atomic" { // or a pointer to one
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Signature:
		return true
	case *types.Array:
		return hasIdentity(t.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(field *types.Var) bool { return hasIdentity(field.Type()) })
	}
	return false
}

// isKeptStruct takes a package whose path has no dot to be standard, unless it is in the user's module.
func (z *freeze) isKeptStruct(t types.Type) bool {
	if _, isStruct := t.Underlying().(*types.Struct); !isStruct || namedOf(t) == nil {
		return false
	}
	path := packageOf(t)
	_, isOurs := relativePath(path)
	top, _, _ := strings.Cut(path, "/")
	ownTop, _, _ := strings.Cut(z.pass.Pkg.Path(), "/")
	return isOurs || !strings.Contains(top, ".") && top != ownTop
}

func isTagged(t types.Type, field int) bool {
	fields, ok := t.(*types.Struct)
	return !ok || reflect.StructTag(fields.Tag(field)).Get("memyard") != ""
}

// isInTaggedField reports whether addr lies in a field that frozen keeps or drops.
func isInTaggedField(addr ssa.Value) bool {
	switch addr := addr.(type) {
	case *ssa.FieldAddr:
		return isTagged(pointee(addr.X.Type()), addr.Field) || isInTaggedField(addr.X)
	case *ssa.IndexAddr:
		return isInTaggedField(addr.X)
	}
	return false
}
