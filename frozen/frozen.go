package frozen

import (
	"reflect"
	"runtime"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Options configure [Copy] and [Load]. Zero fields mean the defaults.
type Options struct {
	// Name is what profiles, metrics and reports call the image.
	Name string

	// Budget is charged for the copy until the collector frees it. Before a call is
	// refused for lack of room, it collects, so that an old version can go.
	Budget *memyard.Budget

	// Writable allows types that write to themselves when they are read: those with a
	// lock or an atomic number, and protobuf messages. Only the allocations that hold
	// such a type stay writable. Numbers and locks may change there. Storing a pointer,
	// string, slice or map there is a bug, which the checking modes report.
	Writable bool

	// Report, if set, is filled in by a call that succeeds.
	Report *Report

	// Debug turns on checks. With GuardEvery 1, small values get an image too, and
	// the writable allocations are watched for stored pointers.
	Debug memyard.Debug
}

// Copy returns a deep, read-only copy of v that the collector does not scan. The copy
// has the same types and is used like v, from any goroutine. It needs no closing: it
// lives until nothing points to any part of it.
//
// A store into the copy is a fault, which ends the process unless the goroutine has
// called debug.SetPanicOnFault. Nothing may change v during the call; it may be read.
//
// The error wraps [memyard.ErrInvalidArgument] and names the field if v has a type
// that cannot be frozen, and [memyard.ErrOutOfMemory] if there is no room. With an
// error, Copy returns v itself, so that `v, err = Copy(v, o)` loses nothing.
func Copy[T any](v T, o Options) (T, error) {
	original, copied := xunsafe.Escaped(v), xunsafe.Escaped(v)
	m, err := freeze(reflect.TypeFor[T](), unsafe.Pointer(original), unsafe.Pointer(copied), o)
	if err != nil {
		return v, err
	}
	frozen := *copied
	// Until now, the image has only been referred to without write barriers.
	runtime.KeepAlive(m)
	return frozen, nil
}

// Thaw returns a deep copy of v in ordinary memory, which may be changed. v may be
// frozen, or lie in an arena, or be any other value. The copy keeps no image or arena
// alive and does not depend on one, except through what is kept by address.
//
// Thaw panics with [memyard.ErrInvalidArgument] for a type that holds a sync.Map,
// sync.Pool or sync.Cond, which cannot be copied.
func Thaw[T any](v T) T {
	original, copied := xunsafe.Escaped(v), xunsafe.Escaped(v)
	if err := thaw(reflect.TypeFor[T](), unsafe.Pointer(original), unsafe.Pointer(copied)); err != nil {
		panic(err)
	}
	return *copied
}

func thaw(t reflect.Type, original, copied unsafe.Pointer) (err error) {
	defer catch(&err)
	newCopier(scan(schemaOf(t, thawing, true), original), nil, false).copyRoot(copied, 1)
	return nil
}

// copyRoot redirects a shallow copy of the graph's root, and all that it leads to. That
// uses the graph up.
func (c *copier) copyRoot(copied unsafe.Pointer, workers int) []*builder {
	c.redirect(c.graph.schema.root, copied)
	builders := c.run(workers)
	runtime.KeepAlive(c.graph.root)
	c.graph.marks.release()
	return builders
}

// freeze makes copied, a shallow copy of original, a deep one. It returns the image,
// if there is one.
func freeze(t reflect.Type, original, copied unsafe.Pointer, o Options) (_ *image, err error) {
	defer catch(&err)
	s := schemaOf(t, freezing, o.Writable)
	f := freezer{graph: scan(s, original), lease: newLease(o), wantsReport: o.Report != nil}
	defer func() { f.lease.abandon() }()
	m, whyOrdinary := f.intoImage(copied)
	if whyOrdinary == becauseUnprotected && m != nil {
		reflect.NewAt(t, copied).Elem().Set(reflect.NewAt(t, original).Elem())
		f = freezer{graph: scan(s, original), lease: newLease(o), wantsReport: o.Report != nil}
		m = nil
	}
	if m == nil {
		f.intoOrdinaryMemory(copied, whyOrdinary)
	}
	if o.Report != nil {
		f.report.addBuilders(m, f.builders)
		*o.Report = f.report
	}
	return m, nil
}

// A freezer decides where the copy of one graph goes.
type freezer struct {
	graph       *graph
	lease       *lease
	ordinary    *copier // nil until something goes into ordinary memory
	builders    []*builder
	report      Report
	wantsReport bool
}

// intoImage says why if the value must go into ordinary memory after all.
func (f *freezer) intoImage(copied unsafe.Pointer) (m *image, whyOrdinary string) {
	cost := f.graph.cost
	if why := whyNoImage(cost, f.lease.isChecked); why != "" {
		return nil, why
	}
	if !f.graph.knowsMaps {
		spent := f.copyMaps()
		cost = costs{cost.readOnly - min(spent.readOnly, cost.readOnly), cost.writable - min(spent.writable, cost.writable)}
		if why := whyNoImage(cost, f.lease.isChecked); why != "" {
			return nil, why
		}
		f.lease.chargeOrdinary(spent.total())
	}
	workers := workersFor(cost.total())
	m = newImage(cost, workers, f.lease)
	defer m.filled()
	f.builders = append(f.builders, newCopier(f.graph, m, f.wantsReport).copyRoot(copied, workers)...)
	if !m.seal(f.builders) {
		return m, becauseUnprotected
	}
	return m, ""
}

func (f *freezer) ordinaryCopier() *copier {
	if f.ordinary == nil {
		f.ordinary = newCopier(f.graph, nil, f.wantsReport)
		f.builders = append(f.builders, &f.ordinary.builder)
	}
	return f.ordinary
}

// copyMaps copies every map, and all that maps lead to, into ordinary memory before
// the image takes the rest. The lease holds those copies, so if any of them pointed
// into the image, the image would never be freed.
func (f *freezer) copyMaps() costs {
	c := f.ordinaryCopier()
	for i := range f.graph.extents {
		e := &f.graph.extents[i]
		if l := f.graph.byID[e.layout]; l.role == ofMap {
			c.kept = append(c.kept, nil)
			c.redirectMap(l, unsafe.Pointer(&c.kept[len(c.kept)-1]), xunsafe.Pointer(e.addr))
			if f.wantsReport {
				f.report.add(l.path, 1, becauseMap)
			}
		}
	}
	c.run(1)
	return c.ordinary
}

func (f *freezer) intoOrdinaryMemory(copied unsafe.Pointer, why string) {
	f.lease.chargeOrdinary(f.graph.cost.total())
	c := f.ordinaryCopier()
	c.copyRoot(copied, 1)
	f.lease.endWith((*byte)(c.anchor))
	if f.wantsReport && f.graph.cost.total() > 0 {
		f.report.add(f.graph.schema.root.path, 1, why)
	}
}
