package frozen

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A purpose is what a schema's layouts are for.
type purpose struct {
	job       job
	writable  bool // types may write numbers to themselves
	knowsMaps bool
}

type job uint8

const (
	freezing job = iota
	thawing
	filing // Save and Load
)

// knowsMaps is a variable so that tests can stand in for a later Go.
var knowsMaps = xunsafe.KnowsMaps

// A schema has the layouts of all types that one root type leads to. Those behind
// interfaces are added as they are met. Any goroutine may call it.
type schema struct {
	purpose
	root, bytes *layout
	dynamic     sync.Map // the type word of an interface to its *dynamicType

	mu      sync.Mutex
	layouts []*layout
	byType  map[layoutKey]*layout
}

type layoutKey struct {
	typ  reflect.Type
	role role
}

type schemaKey struct {
	root reflect.Type
	purpose
}

var schemas sync.Map // schemaKey to *schema

// schemaOf is newSchema with a cache.
func schemaOf(root reflect.Type, job job, writable bool) *schema {
	key := schemaKey{root, purpose{job, writable, knowsMaps()}}
	s, ok := schemas.Load(key)
	if !ok {
		s, _ = schemas.LoadOrStore(key, newSchema(root, job, writable))
	}
	return s.(*schema)
}

// newSchema fails if root leads to a type that the job must refuse, even if no value
// of that type is there. So a test with little data finds what production would.
func newSchema(root reflect.Type, job job, writable bool) *schema {
	s := &schema{purpose: purpose{job, writable, knowsMaps()}, byType: map[layoutKey]*layout{}}
	s.root = s.admit(root, root.String())
	s.bytes = s.admit(reflect.TypeFor[byte](), "a string")
	return s
}

// admit returns the layout of t, having compiled all that it leads to. If that
// fails, the schema stays as it was.
func (s *schema) admit(t reflect.Type, path string) *layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	whole := len(s.layouts)
	defer func() {
		for _, l := range s.layouts[whole:] {
			delete(s.byType, layoutKey{l.typ, l.role})
		}
		s.layouts = s.layouts[:whole]
	}()
	l := s.declare(t, ofValue, path, route{})
	for next := whole; next < len(s.layouts); next++ {
		s.compile(s.layouts[next])
	}
	whole = len(s.layouts)
	return l
}

// declare returns a layout that may not be compiled yet, which lets types refer to each other.
func (s *schema) declare(t reflect.Type, r role, path string, from route) *layout {
	l := s.byType[layoutKey{t, r}]
	if l == nil {
		l = &layout{
			typ: t, role: r, id: uint32(len(s.layouts)), size: t.Size(), path: path,
			hasPointers: shape.Of(t).HasPointers(), nesting: nestingOf(t), fileLayout: fileLayout{from: from},
		}
		if l.id >= 1<<layoutIDBits {
			refuse(path, "is one type too many")
		}
		s.layouts, s.byType[layoutKey{t, r}] = append(s.layouts, l), l
	}
	return l
}

// byID returns the layouts so far, by their ids.
func (s *schema) byID() []*layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.layouts[:len(s.layouts):len(s.layouts)]
}

// A typeCache spares one worker the lookup of recent dynamic types.
type typeCache [32]*dynamicType

// typeAt returns the dynamic type of the interface at p, which is not nil.
func (c *typeCache) typeAt(s *schema, o *op, p unsafe.Pointer) *dynamicType {
	word := (*xunsafe.Interface)(p).Type
	slot := &c[uint32(uintptr(word)>>3)*0x9e3779b1>>27]
	if *slot == nil || (*slot).typeWord != word {
		*slot = s.typeAt(o, p)
	}
	return *slot
}

func (s *schema) typeAt(o *op, p unsafe.Pointer) *dynamicType {
	word := (*xunsafe.Interface)(p).Type
	if d, ok := s.dynamic.Load(word); ok {
		return d.(*dynamicType)
	}
	t := reflect.NewAt(o.typ, p).Elem().Elem().Type()
	d := &dynamicType{typeWord: word, isDirect: xunsafe.IsStoredDirectly(t)}
	if s.job != filing {
		d.whyKept = whyBoxedKept(t)
	}
	if d.whyKept == "" {
		d.layout = s.admit(t, o.path+".("+t.String()+")")
	}
	s.dynamic.Store(word, d)
	return d
}
