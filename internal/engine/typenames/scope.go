package typenames

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/memyard/memyard/internal/engine/layout"
)

// A Scope is the types that a file of one root type may ask for: those of the modules that
// the root or a registered type reaches, and pointers, slices, arrays and maps of them. Any
// goroutine may call it.
type Scope struct {
	rootType   reflect.Type
	root       reach
	isVersion1 bool
}

// NewScope returns the scope of a root type.
func NewScope(root reflect.Type) *Scope {
	s := &Scope{rootType: root, root: newReach()}
	s.root.add(root)
	return s
}

// Root returns the type that is saved.
func (s *Scope) Root() reflect.Type { return s.rootType }

// InVersion1 returns the scope for the names in version 1 of frozen's files.
func (s *Scope) InVersion1() *Scope { return &Scope{s.rootType, s.root, true} }

// These bound the types that a file can have package reflect make, which are never freed.
const (
	mostNesting   = 16
	mostNamesakes = 64
	mostArraySize = 1 << 10 // since an array of locks takes no room in a file
)

// Find returns the types that have a name. There may be several, since functions can declare
// types and a name does not say which function did.
func (s *Scope) Find(name string) []reflect.Type {
	r := registered()
	r.mu.Lock()
	defer r.mu.Unlock()
	// Such a file has only registered types, and its map[string]time.Duration may be of any package time.
	if s.isVersion1 && r.types[name] == nil && len(r.aliases[name]) > 0 {
		return slices.Clone(r.aliases[name])
	}
	return slices.DeleteFunc(s.find(r, name, 0), func(t reflect.Type) bool { return t.Kind() == reflect.Interface })
}

func (s *Scope) find(r *registry, name string, depth int) (found []reflect.Type) {
	if t := r.types[name]; t != nil {
		return []reflect.Type{t}
	}
	for _, t := range slices.Concat(s.root.byName[name], r.reach.byName[name], linkedTypes(name), s.compose(r, name, depth+1)) {
		if len(found) < mostNamesakes && !slices.Contains(found, t) && len(s.missing(r, t)) == 0 {
			found = append(found, t)
		}
	}
	return found
}

// compose makes the pointers, slices, arrays or maps that a name stands for. A program that only
// reads them may never mention their types.
func (s *Scope) compose(r *registry, name string, depth int) (made []reflect.Type) {
	if depth > mostNesting {
		return nil
	}
	if rest, ok := strings.CutPrefix(name, "*"); ok {
		for _, elem := range s.find(r, rest, depth) {
			made = append(made, reflect.PointerTo(elem))
		}
		return made
	}
	prefix, rest, _ := strings.Cut(name, "[")
	inside, rest, ok := cutBracket(rest)
	if !ok || prefix != "" && prefix != "map" {
		return nil
	}
	var keys []reflect.Type
	if prefix == "map" {
		keys = s.find(r, inside, depth)
	}
	length, err := strconv.ParseUint(inside, 10, 31)
	for _, elem := range s.find(r, rest, depth) {
		switch {
		case prefix == "map":
			for _, key := range keys {
				if key.Comparable() {
					made = append(made, reflect.MapOf(key, elem))
				}
			}
		case inside == "":
			made = append(made, reflect.SliceOf(elem))
		case err == nil && elem.Size() > 0 && length <= mostArraySize/uint64(elem.Size()):
			made = append(made, reflect.ArrayOf(int(length), elem))
		}
	}
	return made
}

// Missing returns the modules that keep t out of the scope.
func (s *Scope) Missing(t reflect.Type) []string {
	r := registered()
	r.mu.Lock()
	defer r.mu.Unlock()
	return s.missing(r, t)
}

func (s *Scope) missing(r *registry, t reflect.Type) (modules []string) {
	switch {
	case r.names[t] != "":
	case t.PkgPath() != "":
		if module := layout.ModuleOf(t.PkgPath()); !s.root.modules[module] && !r.reach.modules[module] {
			return []string{module}
		}
	default:
		for _, part := range layout.StoredParts(t) {
			modules = append(modules, s.missing(r, part.Type)...)
		}
	}
	return modules
}
