package codec

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A map value is one pointer, which this file passes around as an unsafe.Pointer. All
// else about maps goes through package reflect.

// A mapScratch holds variables of one map's types, so that reflect need not allocate.
type mapScratch struct {
	m, key, elem       reflect.Value
	mAt, keyAt, elemAt unsafe.Pointer
	iter               reflect.MapIter
}

func newMapScratchPool(t reflect.Type) *sync.Pool {
	variable := func(t reflect.Type) (reflect.Value, unsafe.Pointer) {
		p := reflect.New(t)
		return p.Elem(), p.UnsafePointer()
	}
	return &sync.Pool{New: func() any {
		s := new(mapScratch)
		s.m, s.mAt = variable(t)
		s.key, s.keyAt = variable(t.Key())
		s.elem, s.elemAt = variable(t.Elem())
		return s
	}}
}

func (o *op) borrowScratch(m unsafe.Pointer) *mapScratch {
	s := o.scratch.Get().(*mapScratch)
	*(*unsafe.Pointer)(s.mAt) = m
	return s
}

// returnScratch expects the key and the element to be zero.
func (o *op) returnScratch(s *mapScratch) {
	*(*unsafe.Pointer)(s.mAt) = nil
	o.scratch.Put(s)
}

func (s *mapScratch) clearEntry() {
	s.key.SetZero()
	s.elem.SetZero()
}

// isTextMap reports whether the map is a map[string]string, which is common enough to
// be spared reflection.
func (o *op) isTextMap() bool { return o.key.typ == stringType && o.elem.typ == stringType }

var stringType = reflect.TypeFor[string]()

func textMap(m unsafe.Pointer) map[string]string { return *(*map[string]string)(unsafe.Pointer(&m)) }

func anyMap(m unsafe.Pointer) map[string]any { return *(*map[string]any)(unsafe.Pointer(&m)) }

func mapLen(o *op, m unsafe.Pointer) int {
	if m == nil || o.isTextMap() {
		return len(textMap(m))
	}
	if o.isAny {
		return len(anyMap(m))
	}
	s := o.borrowScratch(m)
	n := s.m.Len()
	o.returnScratch(s)
	return n
}

func makeMap(o *op, n int) unsafe.Pointer {
	if o.isAny {
		m := make(map[string]any, n)
		return *(*unsafe.Pointer)(unsafe.Pointer(&m))
	}
	return reflect.MakeMapWithSize(o.typ, n).UnsafePointer()
}

func (e *encoder) entries(dst []byte, o *op, m unsafe.Pointer) []byte {
	if o.isTextMap() {
		for key, elem := range textMap(m) {
			dst = e.string(e.string(dst, key), elem)
		}
		return dst
	}
	s := o.borrowScratch(m)
	for s.iter.Reset(s.m); len(dst) <= e.end && s.iter.Next(); {
		s.key.SetIterKey(&s.iter)
		s.elem.SetIterValue(&s.iter)
		if o.keysMayMerge && s.m.Len() > 1 {
			if err := checkKey(o, s.key); err != nil {
				e.fail(err)
			}
		}
		e.inKey = true
		dst = e.run(dst, o.key.ops, s.keyAt)
		e.inKey = false
		dst = e.run(dst, o.elem.ops, s.elemAt)
	}
	s.iter.Reset(reflect.Value{})
	s.clearEntry()
	o.returnScratch(s)
	return dst
}

// entries fills the map m. A deferred part of an entry is filled after the entry has
// been copied into the map, which works because the entry only points to that part.
func (d *decoder) entries(at int, o *op, m unsafe.Pointer, n int) int {
	if o.isTextMap() {
		for ; n > 0 && at != failed; n-- {
			var key, elem string
			if at = d.string(at, &key); at != failed {
				at = d.string(at, &elem)
				textMap(m)[key] = elem
			}
		}
		return at
	}
	if o.isAny {
		return d.anyEntries(at, &o.elem.ops[0], anyMap(m), n)
	}
	s := o.borrowScratch(m)
	for ; n > 0 && at != failed; n-- {
		if at = d.run(at, o.key.ops, s.keyAt); at != failed {
			at = d.run(at, o.elem.ops, s.elemAt)
		}
		if at != failed && !s.insert(o) {
			at = failed
		}
		s.clearEntry()
	}
	o.returnScratch(s)
	return at
}

// insert reports false for a key that no map can have, such as a slice in an interface.
func (s *mapScratch) insert(o *op) bool {
	if o.hasZonedKeys {
		if !isHashable(s.key) {
			return false
		}
		if s.m.MapIndex(s.key).IsValid() {
			SeparateZones(s.key)
		}
	}
	s.m.SetMapIndex(s.key, s.elem)
	return true
}

func (d *decoder) anyEntries(at int, elem *op, m map[string]any, n int) int {
	for ; n > 0 && at != failed; n-- {
		var key string
		var value any
		if next, ok := d.shortString(at, &key); ok {
			at = next
		} else if at = d.string(at, &key); at == failed {
			break
		}
		at = d.boxed(at, elem, (*xunsafe.Interface)(unsafe.Pointer(&value)))
		m[key] = value
	}
	return at
}
