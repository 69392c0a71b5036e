package typenames

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// The linker keeps a method that is not called directly only if the program puts its type in an
// interface, and also calls a method like it through an interface or package reflect. So a program
// that only loads a type may lack a method that it calls, and such a call is fatal.
//
// An executable records neither condition. One that builds a type and never calls a method has
// the same tables as one that calls the method and never builds the type. So a type from a file is
// taken only if one of these shows it to be safe:
//
//   - The program is sure to put it in an interface. That keeps the methods of its parts too.
//   - It and its parts have every method that anything in the program could call.
//   - The file comes from this very executable, which has thus had it in an interface.
//   - It comes from another build of this program, which had the same methods of the type, and some.
//     This one is no proof, but without it every deploy would start cold. It is wrong only if the new
//     build no longer makes the type, and yet calls each of those methods directly.
//   - The program has promised to link the code that builds it; see [RegisterBuilder].

// Witness returns what a file records with t: a hash that tells this program from others, or 0 if the program
// needs no such proof.
func (s *Scope) Witness(t reflect.Type) uint64 {
	if typ, _ := s.lacking(t); typ == nil {
		return 0
	}
	return witnessOf(t)
}

// Pruned returns a type among t and its parts, and a method of it whose call might end the program,
// or nil if t is safe. t comes from a file with that witness.
func (s *Scope) Pruned(t reflect.Type, witness uint64) (_ reflect.Type, method string) {
	if part, method := s.lacking(t); part != nil && (witness == 0 || witness != witnessOf(t)) {
		return part, method
	}
	return nil, ""
}

func witnessOf(t reflect.Type) uint64 {
	if t.Kind() != reflect.Pointer {
		t = reflect.PointerTo(t)
	}
	var linked []string
	for _, m := range slices.Concat(xunsafe.MethodsOf(t), xunsafe.MethodsOf(t.Elem())) {
		if m.IsLinked {
			linked = append(linked, m.Name)
		}
	}
	if len(linked) == 0 || mainPackage() == "" {
		return codeHash()
	}
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, mainPackage(), linked)
	return hash.Sum64() | 1
}

var mainPackage = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != "command-line-arguments" {
		return info.Path
	}
	return ""
})

var codeHash = sync.OnceValue(func() uint64 { // 0 if there is no code to read
	return uint64(crc32.ChecksumIEEE(xunsafe.Code()))<<32 | uint64(crc32.Checksum(xunsafe.Code(), crc32.MakeTable(crc32.Castagnoli)))
})

func (s *Scope) lacking(t reflect.Type) (_ reflect.Type, method string) {
	r := registered()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.builders[s.rootType] != nil {
		return nil, ""
	}
	seen := map[reflect.Type]bool{}
	for queue := []reflect.Type{t}; len(queue) > 0; queue = queue[1:] {
		// The linker takes each type that package reflect is given to be put in an interface.
		if t = queue[0]; seen[t] || s.root.types[t] || r.reach.types[t] || r.names[t] != "" || isGenerated(t) {
			continue
		}
		// A pointer is judged with what it points to.
		if seen[t] = true; t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface {
			for _, receiver := range []reflect.Type{reflect.PointerTo(t), t} {
				if method := missingMethod(receiver); method != "" {
					return t, method
				}
			}
		}
		queue = append(queue, partsOf(t)...)
	}
	return nil, ""
}

// partsOf returns the types whose values package reflect can get from a t, as fmt does to print it.
func partsOf(t reflect.Type) (parts []reflect.Type) {
	switch t.Kind() {
	case reflect.Map:
		return []reflect.Type{t.Key(), t.Elem()}
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return []reflect.Type{t.Elem()}
	case reflect.Struct:
		for field := range t.Fields() {
			parts = append(parts, field.Type)
		}
	}
	return parts
}

// isGenerated reports whether t is a protobuf message or the wrapper of a oneof's case. Their
// packages hand those to the protobuf library in interfaces.
func isGenerated(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	// Other generators give a wrapper more methods than its marker, and need not hand it over.
	isWrapper := t.NumField() == 1 && strings.Contains(t.Field(0).Tag.Get("protobuf"), ",oneof") && len(xunsafe.MethodsOf(reflect.PointerTo(t))) == 1
	return isWrapper || slices.ContainsFunc(shape.Of(t), func(p shape.Part) bool { return p.Parent == t && layout.IsSizeCache(p) })
}

// missingMethod returns a method of t that has no code and that the program could call, or "".
func missingMethod(t reflect.Type) string {
	for _, m := range xunsafe.MethodsOf(t) {
		if !m.IsLinked && (isInInterface(t, m.Name) || isAskedFor(m.Name)) {
			return m.Name
		}
	}
	return ""
}

// isInInterface reports whether t may implement an interface that has this method.
func isInInterface(t reflect.Type, method string) bool {
	byMethod := interfacesByMethod()
	isSearchBroken := byMethod["probe"] == nil
	return isSearchBroken || slices.ContainsFunc(byMethod[method], t.Implements)
}

var interfacesByMethod = sync.OnceValue(func() map[string][]reflect.Type {
	byMethod := map[string][]reflect.Type{}
	for _, t := range xunsafe.LinkedInterfaces() {
		for _, m := range xunsafe.MethodsOf(t) {
			byMethod[m.Name] = append(byMethod[m.Name], t)
		}
	}
	return byMethod
})

// A probe shows what the linker has done: it keeps NeverCalled only in a program that may ask
// package reflect for any exported method. The field is an interface that must be found.
type probe struct{ _ interface{ probe() } }

func (*probe) NeverCalled() {}

// isAskedFor reports whether the program could get a method from package reflect. A call of
// MethodByName with a constant needs that text, apart from the record of the method's own name.
func isAskedFor(method string) bool {
	if !unicode.IsUpper([]rune(method)[0]) {
		return false
	}
	if answer, ok := askedFor[method]; ok {
		return answer
	}
	const isExported = 1 // the flags in such a record, which the length follows
	text, record := []byte(method), append([]byte{isExported, byte(len(method))}, method...)
	answer := xunsafe.MethodsOf(reflect.TypeFor[*probe]())[0].IsLinked || bytes.Count(xunsafe.Constants(), text) > bytes.Count(xunsafe.Constants(), record)
	askedFor[method] = answer
	return answer
}

// askedFor spares isAskedFor its search. The registry's lock guards it.
var askedFor = map[string]bool{}
