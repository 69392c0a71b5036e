package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/memyard/memyard/internal/engine/typenames"
)

// A ListedType is what a file says of a type in an interface. The errors of this file wrap none of
// package memyard's, which are for the caller to choose.
type ListedType struct {
	Name        string
	Description Description
	Witness     uint64 // see [typenames.Scope.Witness]
}

// Append appends the three fields, as two strings and a varint.
func (l ListedType) Append(dst []byte) []byte {
	return binary.AppendUvarint(appendString(appendString(dst, l.Name), string(l.Description)), l.Witness)
}

// List returns the entry for t, if this program could find t again by that.
func List(scope *typenames.Scope, t reflect.Type) (ListedType, error) {
	l, err := listWithoutWitness(scope, t)
	if err == nil {
		l.Witness = scope.Witness(t)
	}
	return l, err
}

// listWithoutWitness is for a container that may never be saved, since a witness can take a pass over the executable.
func listWithoutWitness(scope *typenames.Scope, t reflect.Type) (ListedType, error) {
	l := ListedType{Name: typenames.InFile(t), Description: Describe(t)}
	if t == reflect.TypeFor[*byte]() && !typenames.IsRegistered(t) {
		return l, errors.New("a *byte in an interface may be the start of a longer buffer; if it is one number, call frozen.Register[*byte]()")
	}
	if modules := scope.Missing(t); len(modules) > 0 {
		slices.Sort(modules)
		return l, &outOfScope{t, slices.Compact(modules)}
	}
	switch found, _ := l.Find(scope); {
	case found == t:
	case len(scope.Find(l.Name)) == 0:
		return l, fmt.Errorf("a file needs a name for %v, and the program has no list of types with it; call frozen.Register[%[1]v]()", t)
	default:
		return l, fmt.Errorf("%v has the name of another type, since functions declare them; give it its own with frozen.RegisterName, or move it out", t)
	}
	return l, nil
}

// An outOfScope says that a program has not asked for the modules of a type.
type outOfScope struct {
	typ     reflect.Type
	modules []string
}

func (e *outOfScope) Error() string { return adviseModules(e.modules, []string{e.typ.String()}) }

func adviseModules(modules, types []string) string {
	return fmt.Sprintf("the saved type does not reach %s, which has %s; call frozen.Register once, for any exported type of that module",
		strings.Join(modules, " and "), strings.Join(types, ", "))
}

// Find returns the type of this program that an entry stands for.
func (l ListedType) Find(scope *typenames.Scope) (reflect.Type, error) {
	var found []reflect.Type
	var changed error
	for _, t := range scope.Find(l.Name) {
		switch err := Compare(l.Description, Describe(t)); {
		case err == nil:
			found = append(found, t)
		case errors.Is(err, ErrBadDescription):
			return nil, err
		default:
			changed = fmt.Errorf("%v, in an interface: %v", t, err) //nolint:errorlint // the caller chooses what to wrap
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, fmt.Errorf("several types are called %s; say which one the file holds with frozen.RegisterName[T](%[1]q)", l.Name)
	case changed != nil:
		return nil, changed
	}
	return nil, unknownName(l.Name)
}

// An unknownName is one that no type of a scope has.
type unknownName string

func (e unknownName) Error() string { return adviseNames([]string{string(e)}) }

func adviseNames(names []string) string {
	return fmt.Sprintf("the file holds %s in interfaces. Call frozen.Register for each, or for any exported type of its module, or "+
		"frozen.RegisterName if it has moved. "+linkAdvice, strings.Join(names, ", "), "T")
}

const linkAdvice = "The linker leaves out a private type, or its methods, unless the program has code that builds it: " +
	"call frozen.RegisterBuilder[%v](f), where f is the function that builds the saved values"

// CheckHolder says why a variable of the interface type holder cannot take a t from a file.
// Its error follows the name of that variable. The scope is nil for a type that no file has asked for.
func CheckHolder(scope *typenames.Scope, t reflect.Type, witness uint64, holder reflect.Type) error {
	if !t.Implements(holder) {
		return fmt.Errorf("holds a %v, which is no %v now", t, holder)
	}
	if scope == nil {
		return nil
	}
	if part, method := scope.Pruned(t, witness); part != nil {
		return fmt.Errorf("holds a %v from another program or build. This one may lack the method %s of %v, and a call of that would end it. "+
			"If you can name the type, call frozen.Register[%v](). "+linkAdvice, t, method, part, t, scope.Root())
	}
	return nil
}

// Problems gathers the errors of [List] or [ListedType.Find], so that one error can tell all.
type Problems struct {
	modules []string
	types   map[string][]string // by module
	names   []string
	others  []string
}

// Add takes nil too.
func (p *Problems) Add(err error) {
	if outside, ok := errors.AsType[*outOfScope](err); ok {
		for _, module := range outside.modules {
			if p.types == nil {
				p.types = map[string][]string{}
			}
			if p.types[module] == nil {
				p.modules = append(p.modules, module)
			}
			p.types[module] = append(p.types[module], outside.typ.String())
		}
	} else if name, ok := errors.AsType[unknownName](err); ok {
		p.names = append(p.names, string(name))
	} else if err != nil {
		p.others = append(p.others, err.Error())
	}
}

// Err returns an error that wraps kind, or nil if there is no problem.
func (p *Problems) Err(kind error) error {
	lines := slices.Clone(p.others)
	for _, module := range p.modules {
		lines = append(lines, adviseModules([]string{module}, p.types[module]))
	}
	if len(p.names) > 0 {
		lines = append(lines, adviseNames(p.names))
	}
	if len(lines) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", kind, strings.Join(lines, "\n"))
}
