package intern

import (
	"cmp"
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Options configure a [Table]. Zero fields mean the defaults.
type Options struct {
	// MaxBytes bounds the table and all that its entries reach; by default 256 MiB. A table grows
	// only with its use, and most of what it reaches is part of live values anyway.
	MaxBytes int64

	// Rules are for types that you cannot tag. What frozen.Keep or frozen.Mutable names is left as
	// it is, and what frozen.Plain names is shared. Other rules are ignored.
	Rules []frozen.Rule

	// Debug turns on checks. With GuardEvery 1, a part that has changed is reported after the next collection.
	Debug memyard.Debug
}

const (
	defaultMaxBytes = 256 << 20
	leastMaxBytes   = 16 << 10
)

// A Table remembers the parts of recent values. It forgets those that nobody has asked for in
// five minutes, and needs no closing. Any number of goroutines may use it at once. Make it with
// [NewTable].
type Table struct {
	index    atomic.Pointer[index]
	number   uint32 // for its stamps
	maxBytes int64
	rules    []layout.Rule
	schemas  sync.Map // reflect.Type to *layout.Schema
	watcher  *watcher

	values, savedBytes atomic.Int64
	upkeep
}

var tablesMade atomic.Uint32

// NewTable returns an empty table. It panics with [memyard.ErrInvalidArgument] if MaxBytes is
// set and is below 16 KiB.
func NewTable(o Options) *Table {
	t := &Table{maxBytes: cmp.Or(o.MaxBytes, defaultMaxBytes), rules: rulesOf(o.Rules), watcher: newWatcher(o.Debug)}
	if t.maxBytes < leastMaxBytes {
		panic(fmt.Errorf("intern: %w: MaxBytes is %d, and must be at least %d", memyard.ErrInvalidArgument, o.MaxBytes, leastMaxBytes))
	}
	t.number = tablesMade.Add(1) & stampTableMask
	t.index.Store(newIndex(t, leastSets))
	return t
}

func rulesOf(rules []frozen.Rule) (used []layout.Rule) {
	for _, r := range rules {
		if rule := layout.SealedRule(r).Open(); rule.Action&(layout.Keep|layout.Mutable|layout.Plain) != 0 {
			used = append(used, rule)
		}
	}
	return used
}

func schemaOf(root reflect.Type, rules []layout.Rule) *layout.Schema {
	return layout.SchemaOf(root, layout.Purpose{Job: layout.Interning, Writable: true}, rules)
}

func (t *Table) schemaOf(root reflect.Type) *layout.Schema {
	s, ok := t.schemas.Load(root)
	if !ok {
		s = schemaOf(root, t.rules)
		t.schemas.Store(root, s)
	}
	return s.(*layout.Schema)
}

// Value returns a value that equals v, and that shares its parts with equal ones which the table has
// seen. It may share with v too, so both are read-only from then on. Pointers that differed may
// have become equal, and append to a shared slice copies it.
//
// Value never writes to v, so others may be reading it. It takes any type. What is compared by
// address, holds a lock, lies on a cycle or writes to itself when it is read is left as it is,
// with all that it leads to. A call on an earlier result returns it without allocating: at once if
// it is a pointer, and otherwise as long as the table still holds the parts that it shares. Only a
// value of many thousand parts needs new scratch.
func Value[T any](t *Table, v T) T {
	defer explain()
	t.check()
	w := newWalker(t.schemaOf(reflect.TypeFor[T]()))
	defer w.release()
	xunsafe.EscapeTargets(v)
	t.values.Add(1)
	w.table, w.index = t, t.index.Load()
	if w.schema.IsRootOwner || !w.survey(unsafe.Pointer(&v)) || !w.share() {
		return v
	}
	shared := *(*T)(w.rootContent())
	runtime.KeepAlive(v) // the scratch does not hold what was left as it is
	return shared
}

// Transform is [Value] in the form of client-go's cache.TransformFunc. The error is always nil.
func (t *Table) Transform(object any) (any, error) { return Value(t, object), nil }

func (t *Table) check() {
	if t == nil || t.index.Load() == nil || t.index.Load().table != t {
		panic(fmt.Errorf("intern: %w: a Table must come from NewTable, and must not be copied", memyard.ErrInvalidArgument))
	}
}

// explain is deferred to turn a layout's failure into a panic that the user can read. The one
// cause is a rule that names a field which its struct lacks.
func explain() {
	if p := recover(); p != nil {
		panic(fmt.Errorf("intern: %w", layout.ErrorOf(p)))
	}
}

// Stats are a table's figures.
type Stats struct {
	// Values counts the calls.
	Values int64

	// SavedBytes is the size of all the parts that have been replaced by equal ones. It does not
	// fall when values are dropped.
	SavedBytes int64

	// HeldBytes is what counts against Options.MaxBytes: the table, and all that each of its entries
	// reaches. A part counts once for each entry that leads to it, so the true figure is lower.
	HeldBytes int64
}

// Stats returns the present figures.
func (t *Table) Stats() Stats {
	t.check()
	return Stats{Values: t.values.Load(), SavedBytes: t.savedBytes.Load(), HeldBytes: t.index.Load().size()}
}
