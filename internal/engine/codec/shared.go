package codec

import (
	"encoding/binary"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// sharedHead begins a reference into a host. It is zero as a varint with a needless byte, which
// no other reference is, so a value that shares nothing pays nothing for the format.
const sharedHead = "\x80\x00"

// A host's type is that of the reference which defines it, or is given as a route from the
// value's type or from one in an interface. The number of that type is added to fromRoot.
const (
	ownType = iota
	fromRoot
)

// shared appends a reference that has a host. The first one defines the host, and defers its elements.
func (e *encoder) shared(dst []byte, o *op, n int, r *ref) []byte {
	w, h := e.work, &e.work.hosts[r.host-1]
	isNew := h.number == 0
	if isNew {
		w.written++
		h.number = w.written
	}
	dst = binary.AppendUvarint(append(dst, sharedHead...), uint64(h.number-1))
	if isNew {
		dst = binary.AppendUvarint(dst, uint64(h.n))
		switch {
		case o.kind == opMap:
			h.op = o // as the decoder will take it
		case h.op.elem == o.elem.base:
			dst = append(dst, ownType)
		default:
			dst = e.route(dst, h.op.elem, 0)
		}
		w.tasks = append(w.tasks, h.task)
	}
	if o.kind == opSlice || o.kind == opStrings {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return append(dst, w.paths[r.path.start:r.path.end]...)
}

// route appends where the way to p starts, how many steps it has with those that follow, and the steps.
func (e *encoder) route(dst []byte, p *program, following int) []byte {
	if p.parent != nil {
		return binary.AppendUvarint(e.route(dst, p.parent, following+1), uint64(p.childNumber))
	}
	return binary.AppendUvarint(binary.AppendUvarint(dst, fromRoot+uint64(e.types.numberOf(p))), uint64(following))
}

// shared decodes the rest of a reference that began with sharedHead.
func (d *decoder) shared(at int, o *op, p unsafe.Pointer) int {
	r, w := fieldReader{src: d.src, at: at}, d.workList()
	number := int(r.number(uint64(len(w.objects))))
	if number == len(w.objects) && !d.define(&r, o) || r.bad {
		return failed
	}
	h := w.objects[number]
	switch o.kind {
	case opMap:
		r.require(h.op.kind == opMap && h.op.typ.ConvertibleTo(o.typ))
		if !r.bad {
			*(*unsafe.Pointer)(p) = h.target
		}
	case opPointer:
		*(*unsafe.Pointer)(p) = r.follow(h, o.elem, 1)
	default:
		n := r.length()
		if target := r.follow(h, o.elem, n); target != nil {
			*(*xunsafe.Slice)(p) = xunsafe.Slice{Data: target, Len: n, Cap: n}
		}
	}
	if r.bad {
		return failed
	}
	return r.at
}

// define makes a host, and defers its elements.
func (d *decoder) define(r *fieldReader, o *op) (ok bool) {
	h := task{op: o, n: r.length()}
	if o.kind != opMap {
		elem := d.hostType(r, o)
		if elem == nil {
			return false
		}
		h.op = &elem.asSlice
	}
	if r.bad || !d.expect(h.op, h.n) {
		return false
	}
	if o.kind == opMap {
		h.target = makeMap(o, h.n)
	} else {
		h.target = d.makeElements(h.op, h.n)
	}
	d.work.objects, d.work.tasks = append(d.work.objects, h), append(d.work.tasks, h)
	return true
}

func (d *decoder) hostType(r *fieldReader, o *op) *program {
	p := d.root
	switch origin := r.length(); origin {
	case ownType:
		return o.elem.base
	case fromRoot:
	default:
		t := d.dynamicType(origin - fromRoot)
		if t == nil {
			return nil
		}
		p = t.program
	}
	for steps := r.length(); steps > 0; steps-- {
		step := r.length()
		if r.bad || step >= len(p.children) {
			return nil
		}
		p = p.children[step]
	}
	return p
}

// follow reads a path into a host, and returns the address of n values of elem there, or nil.
func (r *fieldReader) follow(h task, elem *program, n int) unsafe.Pointer {
	r.require(h.op.kind != opMap && n > 0 && elem.size > 0)
	at, outer, t, count := h.target, h.op.elem, h.op.elem.typ, h.n
	for {
		step := r.length()
		index := step / 2
		if r.require(index < count && t.Size() > 0); r.bad {
			return nil
		}
		if at = unsafe.Add(at, uintptr(index)*t.Size()); step%2 == 0 {
			if r.require(n <= (count-index)/elem.baseCount && canPointAt(elem.base.typ, t)); r.bad {
				return nil
			}
			return at
		}
		number := r.length()
		if r.require(outer != nil && number < len(outer.fields)); r.bad {
			return nil
		}
		f := &outer.fields[number]
		if at, outer, t, count = unsafe.Add(at, f.offset), nil, f.typ, 1; f.elem != nil {
			outer, t, count = f.elem.base, f.elem.base.typ, f.count*f.elem.baseCount
		}
	}
}
