package frozen

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/frozen/internal/walk"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Options configure [Copy] and [Load]. Zero fields mean the defaults.
type Options struct {
	// Name is what profiles, metrics and reports call the image.
	Name string

	// Budget is charged for the copy until the collector frees it. Before a call is
	// refused for lack of room, it collects, so that an old version can go.
	Budget *memyard.Budget

	// Writable allows protobuf messages, and your own structs that have an atomic number
	// beside their pointers. Both are written to even by readers, so their allocations stay
	// writable in the image. Numbers may change there. Storing a pointer, string, slice or
	// map there is a bug, which the checking modes report.
	Writable bool

	// Report, if set, is filled in by a call that succeeds.
	Report *Report

	// Debug turns on checks. With GuardEvery 1, the writable allocations are watched for
	// stored pointers.
	Debug memyard.Debug

	// MergePointers also stores equal structs once, so pointers that differed may become
	// equal. It leaves alone what lies on a cycle, holds a lock or a counter, or is the key of
	// a map. [Thaw] sets them apart again.
	MergePointers bool

	// Rules say what to do with types and fields that you cannot tag.
	Rules []Rule
}

func (o Options) forImage() image.Options {
	built := image.Options{Name: o.Name, Budget: o.Budget, Debug: o.Debug}
	if o.Report != nil {
		built.Tally = new(image.Tally)
	}
	return built
}

// Copy returns a deep, read-only copy of v that the collector does not scan, and in which
// equal strings, maps, slices and values in interfaces are stored once. The copy has the same
// types and is used like v, from any goroutine. It needs no closing: it lives until nothing
// points to any part of it.
//
// A store into the copy is a fault, which ends the process unless the goroutine has called
// debug.SetPanicOnFault; [Rehearse] finds such stores in a test. Nothing may change v during the
// call. It may be read, but not through a method that fills a cache.
//
// The error wraps [memyard.ErrInvalidArgument] and names the field if v cannot be frozen as it
// is, and [memyard.ErrOutOfMemory] if there is no room. With an error, Copy returns v itself, so
// that `v, err = Copy(v, o)` loses nothing.
func Copy[T any](v T, o Options) (T, error) {
	copied := xunsafe.Escaped(v)
	if _, err := freeze(variableOf(xunsafe.Escaped(v)), variableOf(copied), o, o.forImage()); err != nil {
		return v, err
	}
	return *copied, nil
}

// A variable is a root. It is on the heap, because the walks keep addresses as numbers.
type variable struct {
	typ reflect.Type
	at  unsafe.Pointer
}

func variableOf[T any](p *T) variable { return variable{reflect.TypeFor[T](), unsafe.Pointer(p)} }

func (v variable) clear() { reflect.NewAt(v.typ, v.at).Elem().SetZero() }

func freeze(original, copied variable, o Options, built image.Options) (records []image.Record, err error) {
	defer finish(&err)
	defer layout.Catch(&err)
	rules := rulesFor(o.Rules, copying)
	schema := layout.SchemaOf(original.typ, layout.Purpose{Job: layout.Freezing, Writable: o.Writable, IsRehearsal: built.IsRehearsal}, rules)
	attempt := func() (whyOrdinary string) {
		g := walk.Scan(schema, original.at, rules)
		defer g.Release()
		copied.clear()
		whyOrdinary, records = g.Copy(copied.at, built, o.MergePointers)
		return whyOrdinary
	}
	if built.WhyOrdinary = attempt(); built.WhyOrdinary != "" {
		if built.IsRehearsal && built.WhyOrdinary != image.BecauseMixed {
			return nil, fmt.Errorf("%w: the rehearsal cannot freeze the value, because %s", memyard.ErrOutOfMemory, built.WhyOrdinary)
		}
		built.Tally.Reset()
		attempt()
	}
	o.Report.fill(built.Tally, schema.Root.Path)
	return records, nil
}

// finish is deferred by the exported calls.
func finish(err *error) {
	if *err != nil {
		*err = fmt.Errorf("frozen: %w", *err)
	}
}

// Thaw returns a deep copy of v in ordinary memory, which may be changed. v may be frozen, or lie
// in an arena, or be any other value. The copy has the sharing that v had before it was frozen,
// and no more. It keeps no image or arena alive and does not depend on one, except through what
// is kept by address.
//
// Thaw panics with [memyard.ErrInvalidArgument] for a tag that it does not know.
func Thaw[T any](v T) T { return ThawWith(v) }

// ThawWith is [Thaw] with rules.
func ThawWith[T any](v T, rules ...Rule) T {
	var zero T
	copied := xunsafe.Escaped(zero)
	if err := thaw(variableOf(xunsafe.Escaped(v)), unsafe.Pointer(copied), rulesFor(rules, copying)); err != nil {
		panic(err)
	}
	return *copied
}

func thaw(original variable, copied unsafe.Pointer, rules []layout.Rule) (err error) {
	defer finish(&err)
	defer layout.Catch(&err)
	g := walk.Scan(layout.SchemaOf(original.typ, layout.Purpose{Job: layout.Thawing, Writable: true}, rules), original.at, rules)
	defer g.Release()
	g.Copy(copied, image.Options{WhyOrdinary: "it is thawed"}, false)
	return nil
}
