package layout

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Purpose is what a schema's layouts are for.
type Purpose struct {
	Job         Job
	Writable    bool // a type may write numbers to itself beside its pointers
	IsRehearsal bool
}

// A Job is a kind of walk.
type Job uint8

// The jobs.
const (
	Freezing Job = iota
	Thawing
	Filing // saving and loading
	Interning
)

// KnowsMaps is a variable so that tests can stand in for a later Go.
var KnowsMaps = xunsafe.KnowsMaps

// IDBits is the width of a layout's ID.
const IDBits = 20

// A Schema has the layouts of all types that one root type leads to. Those behind
// interfaces are added as they are met. Any goroutine may call it.
type Schema struct {
	Purpose
	Root, Bytes *Layout

	// IsRootOwner is set if the root is followed although it would be kept anywhere else, as the owner of a resource.
	IsRootOwner bool

	knowsMaps bool
	dataRoot  reflect.Type // the root's, if it is to be copied even though it has a method such as Close
	rules     []Rule       // without their functions, which must not be kept alive
	followed  sync.Map     // an *Op to what Followed returns for it
	dynamic   sync.Map     // the type word of an interface to its *Dynamic

	mu      sync.Mutex
	layouts []*Layout
	byType  map[layoutKey]*Layout
}

type layoutKey struct {
	typ  reflect.Type
	role Role
}

type schemaKey struct {
	root reflect.Type
	Purpose
	knowsMaps bool
	rules     string
}

var schemas sync.Map // schemaKey to *Schema

// SchemaOf is [NewSchema] with a cache.
func SchemaOf(root reflect.Type, p Purpose, rules []Rule) *Schema {
	var spelled strings.Builder
	for _, r := range rules {
		spelled.WriteString(fmt.Sprintf("%d %t %q %p;", r.Action, r.IsSupplied, r.Name, r.Type)) //nolint:staticcheck // Fprintf would move spelled to the heap
	}
	key := schemaKey{root, p, KnowsMaps(), spelled.String()}
	s, ok := schemas.Load(key)
	if !ok {
		s, _ = schemas.LoadOrStore(key, NewSchema(root, p, rules))
	}
	return s.(*Schema)
}

// NewSchema fails if root leads to a type that the job must refuse, even if no value
// of that type is there. So a test with little data finds what production would.
func NewSchema(root reflect.Type, p Purpose, rules []Rule) *Schema {
	s := &Schema{Purpose: p, knowsMaps: KnowsMaps(), byType: map[layoutKey]*Layout{}}
	if root.Kind() == reflect.Pointer && leadsToData(root.Elem()) {
		s.dataRoot = root
	}
	for _, r := range rules {
		r.Apply = nil
		s.rules = append(s.rules, r)
	}
	if part := (shape.Part{Type: root}); s.dataRoot != nil {
		s.IsRootOwner = whyKept(part, s.actionsFor(part).has(Plain)) == BecauseOwner
	}
	s.Root = s.Admit(root, root.String())
	s.Bytes = s.Admit(reflect.TypeFor[byte](), "a string")
	return s
}

// Admit returns the layout of t, having compiled all that it leads to. If that
// fails, the schema stays as it was.
func (s *Schema) Admit(t reflect.Type, path string) *Layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	whole := len(s.layouts)
	defer func() {
		for _, l := range s.layouts[whole:] {
			delete(s.byType, layoutKey{l.Type, l.Role})
		}
		s.layouts = s.layouts[:whole]
	}()
	l := s.declare(t, OfValue, path, Route{})
	for next := whole; next < len(s.layouts); next++ {
		s.compile(s.layouts[next])
	}
	whole = len(s.layouts)
	return l
}

// declare returns a layout that may not be compiled yet, which lets types refer to each other.
func (s *Schema) declare(t reflect.Type, r Role, path string, from Route) *Layout {
	l := s.byType[layoutKey{t, r}]
	if l == nil {
		l = &Layout{
			Type: t, Role: r, ID: uint32(len(s.layouts)), Size: t.Size(), Path: path,
			HasPointers: shape.Of(t).HasPointers(), Nesting: nestingOf(t), Stored: Stored{From: from},
		}
		if s.Job == Interning {
			l.TypeNumber = numberOf(t)
		}
		if l.ID >= 1<<IDBits {
			Refuse(path, "is one type too many")
		}
		s.layouts, s.byType[layoutKey{t, r}] = append(s.layouts, l), l
	}
	return l
}

var (
	typeNumbers    sync.Map // reflect.Type to uint64
	lastTypeNumber atomic.Uint64
)

func numberOf(t reflect.Type) uint64 {
	number, ok := typeNumbers.Load(t)
	if !ok {
		number, _ = typeNumbers.LoadOrStore(t, lastTypeNumber.Add(1))
	}
	return number.(uint64)
}

// Followed returns an op that copies the target of a pointer which o keeps.
func (s *Schema) Followed(o *Op) *Op {
	followed, ok := s.followed.Load(o)
	if !ok {
		elem, count := flatten(o.Type.Elem())
		followed, _ = s.followed.LoadOrStore(o, &Op{
			Kind: Pointer, Type: o.Type, Path: o.Path, Name: o.Name, IsToldByAddress: true, Elem: s.Admit(elem, o.Path), Count: count,
		})
	}
	return followed.(*Op)
}

// ByID returns the layouts so far, by their IDs.
func (s *Schema) ByID() []*Layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.layouts[:len(s.layouts):len(s.layouts)]
}

// A DynamicCache spares one walk the lookup of recent types. It serves one schema.
type DynamicCache [32]*Dynamic

// At returns the dynamic type of the interface at p, which is not nil.
func (c *DynamicCache) At(s *Schema, o *Op, p unsafe.Pointer) *Dynamic {
	word := (*xunsafe.Interface)(p).Type
	slot := &c[uint32(uintptr(word)>>3)*0x9e3779b1>>27]
	if *slot == nil || (*slot).TypeWord != word {
		*slot = s.dynamicAt(o, p)
	}
	return *slot
}

func (s *Schema) dynamicAt(o *Op, p unsafe.Pointer) *Dynamic {
	word := (*xunsafe.Interface)(p).Type
	if d, ok := s.dynamic.Load(word); ok {
		return d.(*Dynamic)
	}
	t := reflect.NewAt(o.Type, p).Elem().Elem().Type()
	d := &Dynamic{TypeWord: word, IsDirect: xunsafe.IsStoredDirectly(t), Name: TypeName(t)}
	actions := s.actionsFor(shape.Part{Type: t})
	if d.IsDropped = actions.has(Drop); actions.has(Supply) {
		Refuse(o.Path, fmt.Sprintf("holds a %v, and a file cannot say where a rule for that type is to supply one. Give the rule the name %q", t, o.Name))
	}
	if !actions.has(Plain) {
		d.Reason = whyBoxedKept(t, s.Job)
	}
	if d.Reason != "" {
		d.CanPointBack = !d.IsDirect && mayHoldAnyPointer(t) || d.IsDirect && canPointBack(t)
	} else if !d.IsDropped {
		d.Layout = s.Admit(t, o.Path+".("+t.String()+")")
	}
	s.dynamic.Store(word, d)
	return d
}
