// Package typenames names the types in interfaces for files, and finds them again in another
// process. It serves frozen values and the typed containers alike.
//
// A name is a type as Go spells it, with whole import paths. A [Scope] turns one back into a
// type. It looks among the types that were registered, those that the saved type leads to, and
// those that the linker has listed, which is how it finds types that nobody can name. It gives
// only types of the modules that the program has asked for, and calls no method of any.
package typenames

import (
	"fmt"
	"reflect"
	"strings"
)

// Of returns the name that a type has in files unless it is given another.
func Of(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t.PkgPath() != "":
		return t.PkgPath() + "." + t.Name()
	case t.Name() != "":
		return t.Name()
	case kind == reflect.Pointer:
		return "*" + Of(t.Elem())
	case kind == reflect.Slice:
		return "[]" + Of(t.Elem())
	case kind == reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), Of(t.Elem()))
	case kind == reflect.Map:
		return "map[" + Of(t.Key()) + "]" + Of(t.Elem())
	case kind == reflect.Struct:
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, field.Name+" "+Of(field.Type))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case t == reflect.TypeFor[any]():
		return "any"
	}
	return t.String()
}

// inVersion1 is [Of] as version 1 of frozen's files has it. The parts of a map, an array or
// a struct lack their import paths there, so two types may have one name.
func inVersion1(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t.Name() != "":
		return Of(t)
	case kind == reflect.Pointer:
		return "*" + inVersion1(t.Elem())
	case kind == reflect.Slice:
		return "[]" + inVersion1(t.Elem())
	}
	return t.String()
}

// cutBracket splits what follows an opening bracket at the bracket that closes it.
func cutBracket(s string) (inside, after string, found bool) {
	depth := 1
	for i := range len(s) {
		switch s[i] {
		case '[':
			depth++
		case ']':
			if depth--; depth == 0 {
				return s[:i], s[i+1:], true
			}
		}
	}
	return "", "", false
}
