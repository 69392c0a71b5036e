package layout

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/shape"
)

// A Rule is what the user says of a type or a field.
type Rule struct {
	Action Action
	Name   string // from [TypeName], perhaps followed by a dot and a field's name

	// For Prepare and Supply: the type that Apply takes the address of. A rule
	// without a Name is for every value of that type.
	Type  reflect.Type
	Apply func(unsafe.Pointer, reflect.Type) // the type is the part's own

	// IsSupplied marks what a Supply has become for one call. It also fits an interface that Type implements.
	IsSupplied bool
}

// A SealedRule is a Rule that users can hold and not look into.
type SealedRule struct{ rule Rule }

// Seal returns r for users.
func (r Rule) Seal() SealedRule { return SealedRule{r} }

// Open undoes [Rule.Seal].
func (s SealedRule) Open() Rule { return s.rule }

// An Action is what a rule asks for. Each has a function of the same name in package frozen.
type Action uint8

// The actions.
const (
	Keep Action = 1 << iota
	Drop
	Mutable
	Plain
	Prepare
	Supply
)

func (a Action) has(other Action) bool { return a&other != 0 }

// For returns the Go expression that makes the rule.
func (a Action) For(name string) string {
	function := map[Action]string{Keep: "Keep", Drop: "Drop", Mutable: "Mutable", Plain: "Plain"}[a]
	return fmt.Sprintf("frozen.%s(%q)", function, name)
}

// TypeName returns the name by which rules know t and pointers to it. That of a generic
// type has no type arguments.
func TypeName(t reflect.Type) string {
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		t = t.Elem()
	}
	if t.PkgPath() == "" {
		return t.String()
	}
	name, _, _ := strings.Cut(t.Name(), "[")
	return t.PkgPath() + "." + name
}

func fieldName(part shape.Part) string {
	if part.Parent == nil {
		return ""
	}
	return TypeName(part.Parent) + "." + part.Name
}

// actionsFor returns all that the tags and rules ask for a part.
func (s *Schema) actionsFor(part shape.Part) Action {
	actions := map[string]Action{shape.Keep: Keep, shape.Drop: Drop}[part.Tag]
	for _, r := range s.rules {
		if r.Action < Prepare && (r.Name == fieldName(part) || r.Name == TypeName(part.Type)) {
			if actions |= r.Action; r.IsSupplied && r.Action == Drop {
				actions |= Supply
			}
		}
	}
	return actions
}

// addHooks also refuses a rule that names the part's type and a field that it lacks.
func (c *compiler) addHooks(part shape.Part) {
	for i, r := range c.rules {
		if field, ok := strings.CutPrefix(r.Name, TypeName(part.Type)+"."); ok && part.Type.Kind() == reflect.Struct {
			if f, ok := part.Type.FieldByName(field); !ok || len(f.Index) > 1 {
				Refuse(c.pathOf(part), fmt.Sprintf("declares no field %q, which a rule names", field))
			}
		}
		if r.Action != Prepare || r.Name == "" && r.Type != part.Type || r.Name != "" && r.Name != fieldName(part) && r.Name != TypeName(part.Type) {
			continue
		}
		fitsInterface := r.IsSupplied && part.Type.Kind() == reflect.Interface && r.Type.Implements(part.Type)
		if !fitsInterface && !reflect.PointerTo(part.Type).ConvertibleTo(reflect.PointerTo(r.Type)) {
			Refuse(c.pathOf(part), fmt.Sprintf("is a %v, but its rule is for a %v", part.Type, r.Type))
		}
		c.l.Hooks = append(c.l.Hooks, Hook{part.Offset, part.Type, i})
		c.l.HasHooks, c.l.IsFollowed = true, true
	}
}

// FieldAt returns the path and the rule's name of the field in which a byte of a value
// lies. Both are empty if the type is no struct.
func (l *Layout) FieldAt(offset uintptr) (path, name string) {
	shape.Of(l.Type).Walk(func(part shape.Part) bool {
		if !(span{part.Offset, part.Type.Size()}).has(offset) {
			return false
		}
		if isNameable(part, l) {
			path, name = l.Path+part.Path, fieldName(part)
		}
		return true
	})
	return path, name
}

// isNameable reports whether advice should name this field. Inside a struct of the
// standard library, the field that holds that struct means more to the reader.
func isNameable(part shape.Part, in *Layout) bool {
	return part.Parent != nil && (part.Parent == in.Type || !inStandardLibrary(cmp.Or(fieldsPackage(part.Parent), part.Parent.PkgPath())))
}
